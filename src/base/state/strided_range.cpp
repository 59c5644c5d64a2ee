#include "base/state/strided_range.h"

#include <algorithm>
#include <cstddef>
#include <ranges>

#include "base/state/byte_ranges.h"

namespace bulkhead::state {

bool StridedRange::overlaps(const StridedRange& other) const {
  if (std::max(start, other.start) >= std::min(span().end(), other.span().end())) return false;
  if (other.rows() < rows()) return other.overlaps(*this);
  const auto all = std::views::iota(std::size_t{0}, other.rows());
  for (std::size_t index = 0; index < rows(); ++index) {
    const ByteRange mine = row(index);
    const auto next = std::ranges::partition_point(
        all, [&](std::size_t each) { return other.row(each).end() <= mine.start; });
    if (next != all.end() && other.row(*next).start < mine.end()) return true;
  }
  return false;
}

}  // namespace bulkhead::state
