#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "base/os/fd.h"
#include "client/supervisor/staging.h"

namespace bulkhead::supervisor {

class Connection;

enum class Pinning : std::uint8_t { kPageable, kPinned };

// Makes and tracks the regions of memory that one connection shares with its worker.
class SharedMemory {
 public:
  explicit SharedMemory(Connection& connection) : connection_(connection) {}

  // Throws WorkerFailed, or Error or std::system_error if there is no memory for it.
  std::shared_ptr<Region> share(std::size_t size, Pinning pinning);
  std::shared_ptr<Region> share(const os::Fd& file, std::size_t size, Pinning pinning = Pinning::kPageable);
  void unshare(const Region& region);
  // The region that holds the whole range, if any.
  std::shared_ptr<Region> region_holding(const char* address, std::size_t size) const;

  Staging& staging() { return staging_; }

 private:
  Connection& connection_;
  std::map<const char*, std::shared_ptr<Region>> regions_;
  Staging staging_{*this};
};

}  // namespace bulkhead::supervisor
