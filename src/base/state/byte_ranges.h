#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace bulkhead::state {

struct ByteRange {
  std::size_t start = 0;
  std::size_t size = 0;

  std::size_t end() const { return start + size; }
  bool operator==(const ByteRange&) const = default;
};

// A set of bytes. Past kMostRanges separate ranges, it takes in the gaps between them.
class ByteRanges {
 public:
  static constexpr std::size_t kMostRanges = 4096;

  void add(ByteRange range);
  bool empty() const { return ends_.empty(); }

  // The parts of `range` that are in the set, or those that are not, in order.
  std::vector<ByteRange> within(ByteRange range) const;
  std::vector<ByteRange> gaps_within(ByteRange range) const;

 private:
  std::map<std::size_t, std::size_t> ends_;  // By start.
};

}  // namespace bulkhead::state
