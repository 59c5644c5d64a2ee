#include "client/supervisor/shared_memory.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <utility>

#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/report/trace.h"
#include "base/state/fields.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

// Empty unless the program has descriptors to spare.
os::Fd spare_copy_of(const os::Fd& file) {
  constexpr rlim_t kLimitOfSelect = 1024;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  os::Fd copy(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  return static_cast<rlim_t>(copy.get()) < std::min(limit.rlim_cur, kLimitOfSelect) / 2 ? std::move(copy)
                                                                                        : os::Fd();
}

}  // namespace

std::shared_ptr<Region> SharedMemory::share(std::size_t size, Pinning pinning) {
  return share(os::create_shared_memory("bulkhead-data", size), size, pinning);
}

std::shared_ptr<Region> SharedMemory::share(const os::Fd& file, std::size_t size, Pinning pinning) {
  const report::Span span("bulkhead", "share memory", size);
  auto region = std::make_shared<Region>();
  region->memory = os::Mapping::shared(file, size);
  connection_.pass_descriptor(file);
  require_success(connection_.call(wire::AttachRegion{region->id, size, pinning == Pinning::kPinned}));
  if (size >= Region::kSmallestSparseBytes && pinning == Pinning::kPageable)
    region->file = spare_copy_of(file);
  regions_.emplace(region->memory.data(), region);
  return region;
}

void SharedMemory::unshare(const Region& region) {
  const state::Id id = region.id;
  if (regions_.erase(region.memory.data()) != 0) connection_.post(wire::Release{id});
}

std::shared_ptr<Region> SharedMemory::region_holding(const char* address, std::size_t size) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const std::shared_ptr<Region>& region = std::prev(after)->second;
  const std::size_t offset = address - region->memory.data();
  return offset < region->memory.size() && size <= region->memory.size() - offset ? region : nullptr;
}

}  // namespace bulkhead::supervisor
