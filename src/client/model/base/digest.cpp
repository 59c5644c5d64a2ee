#include "client/model/base/digest.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "base/os/parallel_copy.h"
#include "base/os/thread_team.h"
#include "base/state/byte_ranges.h"
#include "client/model/base/transfer_box.h"
#include "protocol/wire/hash.h"

namespace bulkhead::model {
namespace {

constexpr std::size_t kHashBlock = os::kSmallestShare;

}  // namespace

void RangeHash::add(std::string_view bytes) {
  bytes = bytes.substr(0, end() - position_ - unfinished_.size());
  if (!unfinished_.empty()) {
    const std::string_view rest = bytes.substr(0, kHashBlock - unfinished_.size());
    unfinished_ += rest;
    bytes.remove_prefix(rest.size());
    if (unfinished_.size() < std::min(kHashBlock, end() - position_)) return;
    add_blocks(unfinished_);
  }
  const std::size_t whole =
      position_ + bytes.size() == end() ? bytes.size() : bytes.size() / kHashBlock * kHashBlock;
  add_blocks(bytes.substr(0, whole));
  unfinished_ = bytes.substr(whole);
}

void RangeHash::copy_and_add(char* to, std::string_view bytes) {
  const std::size_t stop = position_ + bytes.size();
  if (unfinished_.empty() && (stop == end() || (stop < end() && stop % kHashBlock == 0)))
    return add_blocks(bytes, to);
  os::parallel_copy(to, bytes.data(), bytes.size());
  add(bytes);
}

void RangeHash::add_blocks(std::string_view bytes, char* copy) {
  std::atomic<std::uint64_t> sum{0};
  const auto hash_share = [&](std::size_t start, std::size_t size) {
    for (std::size_t at = start; at < start + size; at += kHashBlock) {
      const state::ByteRange block{position_ + at, std::min(kHashBlock, start + size - at)};
      if (copy != nullptr) os::bulk_copy(copy + at, bytes.data() + at, block.size);
      for (auto range = std::ranges::upper_bound(ranges_, block.start, {}, &state::ByteRange::end);
           range != ranges_.end() && range->start < block.end(); ++range) {
        const std::size_t first = std::max(range->start, block.start);
        sum +=
            wire::hash(bytes.substr(first - position_, std::min(range->end(), block.end()) - first), first);
      }
    }
  };
  os::share_out(bytes.size(), std::cref(hash_share));
  value_ += sum;
  position_ += bytes.size();
}

std::uint64_t hash_of(const TransferBox& box, const HostRows& host,
                      std::span<const state::ByteRange> ranges) {
  RangeHash hash(ranges);
  host.for_each_run(box, {0, box.bytes()}, box.bytes(), [&](const char* first, state::ByteRange run) {
    hash.add({first, run.size});
  });
  return hash.value();
}

}  // namespace bulkhead::model
