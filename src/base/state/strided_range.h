#pragma once

#include <cstddef>

#include "base/state/byte_ranges.h"
#include "base/state/fields.h"

namespace bulkhead::state {

// The bytes that a rectangular region covers in linear memory: rows of `extent[0]` bytes, in rising order.
struct StridedRange {
  std::size_t start = 0;
  Size3 extent{};
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;

  static StridedRange of(ByteRange range) {
    return {range.start, {range.size, 1, 1}, range.size, range.size};
  }

  std::size_t rows() const { return extent[1] * extent[2]; }
  ByteRange row(std::size_t index) const {
    return {start + index % extent[1] * row_pitch + index / extent[1] * slice_pitch, extent[0]};
  }
  // From its first byte to its last.
  ByteRange span() const { return {start, rows() == 0 ? 0 : row(rows() - 1).end() - start}; }
  bool has_gaps() const { return span().size != extent[0] * rows(); }
  bool overlaps(const StridedRange& other) const;
  bool operator==(const StridedRange&) const = default;
};

}  // namespace bulkhead::state
