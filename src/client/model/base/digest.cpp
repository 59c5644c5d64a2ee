#include "client/model/base/digest.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "base/os/thread_team.h"
#include "base/state/byte_ranges.h"
#include "client/model/base/transfer_box.h"
#include "protocol/wire/hash.h"

namespace bulkhead::model {
namespace {

constexpr std::size_t kHashBlock = os::kSmallestShare;

}  // namespace

void RangeHash::add(std::string_view bytes) {
  const std::size_t end = ranges_.empty() ? 0 : ranges_.back().end();
  bytes = bytes.substr(0, end - position_ - unfinished_.size());
  if (!unfinished_.empty()) {
    const std::string_view rest = bytes.substr(0, kHashBlock - unfinished_.size());
    unfinished_ += rest;
    bytes.remove_prefix(rest.size());
    if (unfinished_.size() < std::min(kHashBlock, end - position_)) return;
    add_blocks(unfinished_);
  }
  const std::size_t whole =
      position_ + bytes.size() == end ? bytes.size() : bytes.size() / kHashBlock * kHashBlock;
  add_blocks(bytes.substr(0, whole));
  unfinished_ = bytes.substr(whole);
}

void RangeHash::add_blocks(std::string_view bytes) {
  std::atomic<std::uint64_t> sum{0};
  const auto hash_share = [&](std::size_t start, std::size_t size) {
    const state::ByteRange share{position_ + start, size};
    for (auto range = std::ranges::upper_bound(ranges_, share.start, {}, &state::ByteRange::end);
         range != ranges_.end() && range->start < share.end(); ++range) {
      const std::size_t end = std::min(range->end(), share.end());
      for (std::size_t at = std::max(range->start, share.start), piece = 0; at < end; at += piece) {
        piece = std::min(end - at, kHashBlock - at % kHashBlock);
        sum += wire::hash(bytes.substr(at - position_, piece), at);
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
  host.for_each_run(box, box.part_at(0, box.bytes()), [&](const char* run, std::size_t size) {
    hash.add({run, size});
  });
  return hash.value();
}

}  // namespace bulkhead::model
