#pragma once

#include <optional>

#include "protocol/checks/outline.h"

namespace bulkhead::checks {

__extension__ using Wide = __int128;

// The integers from `low` to `high`, in steps. The ends fit in 65 bits, so no sum of them overflows.
struct Interval {
  Wide low = 0;
  Wide high = 0;
  Wide step = 0;  // Zero for a single value.

  static Interval point(Wide value) { return {value, value, 0}; }
  static Interval from_to(Wide low, Wide high) { return {low, high, low == high ? 0 : 1}; }
  // For a type that is no integer, every value that any integer can have.
  static Interval all_of(Outline::Integer type);

  bool operator==(const Interval&) const = default;
  bool is_point() const { return low == high; }

  Interval joined(const Interval& other) const;
  // Joined, with each end that moves taken as far as the type allows. So a loop's ranges settle in a few
  // rounds.
  Interval widened(const Interval& other, Outline::Integer type) const;
  // Nothing if none of its values lies between the two.
  std::optional<Interval> clipped(Wide least, Wide most) const;
  Interval converted_to(Outline::Integer type) const;
};

// The results of an operation from kAdd to kMax in that type.
Interval calculate(Outline::Op op, const Interval& left, const Interval& right, Outline::Integer type);

}  // namespace bulkhead::checks
