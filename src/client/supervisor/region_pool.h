#pragma once

#include <cstddef>
#include <list>
#include <memory>

#include "client/supervisor/staging.h"

namespace bulkhead::supervisor {

// A connection's regions for buffers that come and go. Fresh shared pages are slow to fault in, so regions
// are reused, and only so many are lent.
class RegionPool {
 public:
  explicit RegionPool(SharedMemory& shared) : shared_(shared) {}

  struct Loan {
    std::shared_ptr<Region> region;
    bool is_dirty = false;  // It holds an earlier buffer's bytes.
  };

  // Has no region while the budget is in use, or if it would most likely have to be zeroed, which costs more
  // than sharing saves unless the buffer is shared anyway. Throws as SharedMemory::share() does.
  Loan lend(std::size_t bytes, bool is_shared_anyway);
  // Whether the first command on a buffer of that size, pooled or not, overwrote all of it.
  void note_first_use(std::size_t bytes, bool overwrote);
  void take_back(std::shared_ptr<Region> region);
  // For one that its borrower has unshared, and keeps.
  void write_off(const Region& region) { lent_bytes_ -= region.memory.size(); }

 private:
  SharedMemory& shared_;
  std::list<std::shared_ptr<Region>> spares_;  // The latest first.
  std::size_t lent_bytes_ = 0;
  std::size_t spare_bytes_ = 0;
  std::size_t sizes_needing_zeros_ = 0;  // Regions' sizes are powers of two, so each has a bit.
};

}  // namespace bulkhead::supervisor
