#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace bulkhead::state {

// A contiguous range of bytes, as an offset and a size.
struct ByteRange {
  std::size_t start = 0;
  std::size_t size = 0;

  std::size_t end() const { return start + size; }
  bool operator==(const ByteRange&) const = default;
};

// A set of byte offsets, kept as merged ranges. Past kMostRanges separate ranges, it becomes one range that
// covers the gaps too.
class ByteRanges {
 public:
  static constexpr std::size_t kMostRanges = 4096;

  void add(ByteRange range);
  bool empty() const { return ends_.empty(); }

  // The parts of `range` that are in the set, or those that are not, in order.
  std::vector<ByteRange> within(ByteRange range) const;
  std::vector<ByteRange> gaps_within(ByteRange range) const;

 private:
  std::map<std::size_t, std::size_t> ends_;  // The end of each range, by its start.
};

}  // namespace bulkhead::state
