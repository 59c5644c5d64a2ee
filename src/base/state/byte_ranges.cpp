#include "base/state/byte_ranges.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <vector>

namespace bulkhead::state {

void ByteRanges::add(ByteRange range) {
  if (range.size == 0) return;
  auto merged = ends_.upper_bound(range.start);
  if (merged != ends_.begin() && std::prev(merged)->second >= range.start) {
    --merged;
  } else {
    merged = ends_.emplace_hint(merged, range.start, range.end());
  }
  merged->second = std::max(merged->second, range.end());
  for (auto next = std::next(merged); next != ends_.end() && next->first <= merged->second;
       next = ends_.erase(next))
    merged->second = std::max(merged->second, next->second);
  if (ends_.size() > kMostRanges) ends_ = {{ends_.begin()->first, ends_.rbegin()->second}};
}

std::vector<ByteRange> ByteRanges::within(ByteRange range) const {
  std::vector<ByteRange> parts;
  auto each = ends_.upper_bound(range.start);
  if (each != ends_.begin()) --each;
  for (; each != ends_.end() && each->first < range.end(); ++each) {
    const std::size_t start = std::max(each->first, range.start);
    const std::size_t end = std::min(each->second, range.end());
    if (start < end) parts.push_back({start, end - start});
  }
  return parts;
}

std::vector<ByteRange> ByteRanges::gaps_within(ByteRange range) const {
  std::vector<ByteRange> gaps;
  std::size_t start = range.start;
  for (const ByteRange& part : within(range)) {
    if (part.start > start) gaps.push_back({start, part.start - start});
    start = part.end();
  }
  if (range.end() > start) gaps.push_back({start, range.end() - start});
  return gaps;
}

}  // namespace bulkhead::state
