#include "client/supervisor/staging.h"

#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/thread_team.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/supervisor/shared_memory.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::size_t kSmallestBlock = 256;
// Smaller blocks are carved from shared slabs, and larger ones are regions of their own.
constexpr std::size_t kSlabBytes = std::size_t{512} << 10;
constexpr std::size_t kBudget = std::size_t{96} << 20;

constexpr std::size_t kManyRegions = 4096;
std::atomic<std::size_t> regions_alive{0};

}  // namespace

state::Id new_id() {
  static std::atomic<std::uint64_t> last{0};
  return state::Id{last.fetch_add(1, std::memory_order_relaxed) + 1};
}

Region::Region() { ++regions_alive; }
Region::~Region() { --regions_alive; }
bool Region::are_scarce() { return regions_alive >= kManyRegions; }

std::vector<state::ByteRange> Region::present_in(std::string_view bytes) const {
  // The search for a hole runs on past their end, perhaps through gigabytes.
  if (!file || bytes.size() < kSmallestSparseBytes) return {{0, bytes.size()}};
  const off_t first = bytes.data() - memory.data();
  const off_t end = first + static_cast<off_t>(bytes.size());
  std::vector<state::ByteRange> present;
  for (off_t at = first; at < end;) {
    const off_t data = lseek(file.get(), at, SEEK_DATA);
    if (data >= end || (data < 0 && errno == ENXIO)) break;
    at = data < 0 ? -1 : std::min(lseek(file.get(), data, SEEK_HOLE), end);
    if (at <= data) return {{0, bytes.size()}};
    present.push_back({static_cast<std::size_t>(data - first), static_cast<std::size_t>(at - data)});
  }
  return present;
}

Staging::Block& Staging::Block::operator=(Block&& other) noexcept {
  std::swap(blocks_, other.blocks_);
  std::swap(space_, other.space_);
  return *this;
}

Staging::Block::~Block() {
  if (!blocks_) return;
  blocks_->in_use -= space_.size;
  try {
    blocks_->free.emplace_hint(blocks_->free.lower_bound(space_.size), space_.size, space_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the space is only wasted.
  }
}

Staging::Staging(SharedMemory& shared) : shared_(shared), blocks_(std::make_shared<FreeBlocks>()) {}

std::optional<Staging::Block> Staging::take(std::size_t bytes) {
  const std::size_t size = std::bit_ceil(std::max(bytes, kSmallestBlock));
  if (blocks_->in_use + size > kBudget) return std::nullopt;
  Block block;
  if (const auto spare = blocks_->free.lower_bound(size);
      spare != blocks_->free.end() && spare->first == size) {
    block.space_ = std::move(blocks_->free.extract(spare).mapped());
  } else {
    block.space_ = carve(size);
  }
  block.blocks_ = blocks_;
  blocks_->in_use += size;
  return block;
}

Staging::Block::Space Staging::carve(std::size_t size) {
  if (size >= kSlabBytes) {
    if (in_own_regions_ + size > kBudget) discard_large_spares();
    const std::shared_ptr<Region> region = shared_.share(size, Pinning::kPinned);
    in_own_regions_ += size;
    return {region, region->memory.data(), size};
  }
  if (uncarved_.size < size) {
    const std::shared_ptr<Region> slab = shared_.share(kSlabBytes, Pinning::kPinned);
    uncarved_ = {slab, slab->memory.data(), kSlabBytes};
  }
  uncarved_.size -= size;
  return {uncarved_.region, uncarved_.data + uncarved_.size, size};
}

void Staging::discard_large_spares() {
  auto& free = blocks_->free;
  for (auto spare = free.lower_bound(kSlabBytes); spare != free.end(); spare = free.erase(spare)) {
    in_own_regions_ -= spare->first;
    shared_.unshare(*spare->second.region);
  }
}

std::size_t Staging::block_size_for(std::size_t bytes, std::size_t parts) {
  return std::clamp(std::bit_ceil(bytes / parts), os::kSmallestSharedWork, kLargestBlock);
}

}  // namespace bulkhead::supervisor
