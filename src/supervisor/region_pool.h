#pragma once

#include <cstddef>
#include <list>
#include <memory>

#include "supervisor/staging.h"

namespace bulkhead::supervisor {

// A connection's regions for buffers that come and go. Fresh shared pages are slow to fault in, so regions
// are reused, and only so many are lent.
class RegionPool {
 public:
  explicit RegionPool(SharedMemory& shared) : shared_(shared) {}

  // Null while the budget is in use. Throws as SharedMemory::share() does.
  std::shared_ptr<Region> lend(std::size_t bytes);
  void take_back(std::shared_ptr<Region> region);
  // For one that its borrower has unshared, and keeps.
  void write_off(const Region& region) { lent_bytes_ -= region.memory.size(); }

 private:
  SharedMemory& shared_;
  std::list<std::shared_ptr<Region>> spares_;  // The latest first.
  std::size_t lent_bytes_ = 0;
  std::size_t spare_bytes_ = 0;
};

}  // namespace bulkhead::supervisor
