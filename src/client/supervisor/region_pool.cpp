#include "client/supervisor/region_pool.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <utility>

#include "client/supervisor/shared_memory.h"
#include "client/supervisor/staging.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::size_t kPooledBytes = std::size_t{64} << 20;

// The least size keeps the regions few.
std::size_t region_size_for(std::size_t bytes) {
  return std::bit_ceil(std::max(bytes, std::size_t{64} << 10));
}

}  // namespace

RegionPool::Loan RegionPool::lend(std::size_t bytes, bool is_shared_anyway) {
  const std::size_t size = region_size_for(bytes);
  if (lent_bytes_ + size > kPooledBytes) return {};
  std::shared_ptr<Region> region;
  const auto spare = std::ranges::find(spares_, size, [](const auto& each) { return each->memory.size(); });
  const bool is_dirty = spare != spares_.end();
  if (is_dirty) {
    if (!is_shared_anyway && (sizes_needing_zeros_ & size) != 0) return {};
    region = std::move(*spare);
    spares_.erase(spare);
    spare_bytes_ -= size;
  } else {
    for (; lent_bytes_ + spare_bytes_ + size > kPooledBytes; spares_.pop_back()) {
      spare_bytes_ -= spares_.back()->memory.size();
      shared_.unshare(*spares_.back());
    }
    region = shared_.share(size, Pinning::kPageable);
  }
  lent_bytes_ += size;
  return {std::move(region), is_dirty};
}

void RegionPool::note_first_use(std::size_t bytes, bool overwrote) {
  const std::size_t bit = region_size_for(bytes);
  sizes_needing_zeros_ = overwrote ? sizes_needing_zeros_ & ~bit : sizes_needing_zeros_ | bit;
}

void RegionPool::take_back(std::shared_ptr<Region> region) {
  lent_bytes_ -= region->memory.size();
  spare_bytes_ += region->memory.size();
  spares_.push_front(std::move(region));
}

}  // namespace bulkhead::supervisor
