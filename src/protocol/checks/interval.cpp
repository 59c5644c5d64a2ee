#include "protocol/checks/interval.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "protocol/checks/outline.h"

namespace bulkhead::checks {
namespace {

using Op = Outline::Op;

Wide magnitude(Wide value) { return value < 0 ? -value : value; }
Wide power_of_two(Wide exponent) { return Wide{1} << static_cast<unsigned>(exponent); }

Wide common_divisor(Wide one, Wide other) {
  while (other != 0) one = std::exchange(other, one % other);
  return magnitude(one);
}

std::optional<Interval> product(const Interval& left, const Interval& right) {
  const auto largest = [](const Interval& each) {
    return std::max(magnitude(each.low), magnitude(each.high));
  };
  if (largest(left) != 0 && largest(right) > power_of_two(100) / largest(left)) return std::nullopt;
  const auto [low, high] = std::minmax(
      {left.low * right.low, left.low * right.high, left.high * right.low, left.high * right.high});
  return Interval{
      low, high,
      common_divisor(left.step * right.step, common_divisor(left.step * right.low, right.step * left.low))};
}

// For operands that are not negative.
std::optional<Interval> quotient(const Interval& left, const Interval& right) {
  if (right.low == 0) return std::nullopt;
  Interval result = Interval::from_to(left.low / right.high, left.high / right.low);
  if (right.is_point() && left.step % right.low == 0) result.step = left.step / right.low;
  return result;
}

std::optional<Interval> remainder(const Interval& left, const Interval& right) {
  if (right.low == 0) return std::nullopt;
  if (left.high < right.low) return left;
  if (right.is_point() && left.low / right.low == left.high / right.low)
    return Interval{left.low % right.low, left.high % right.low, left.step};
  return Interval::from_to(0, std::min(left.high, right.high - 1));
}

std::optional<Interval> masked(const Interval& left, const Interval& right, Outline::Integer type) {
  if (left.is_point() && !right.is_point()) return masked(right, left, type);
  if (right.is_point() && left.low >= 0) {
    // A mask that only clears the lowest bits rounds down.
    const Wide unit = right.low & -right.low;
    if (unit != 0 && (right.low + unit) % power_of_two(type.bits) == 0) {
      const Wide low = left.low & right.low;
      const Wide high = left.high & right.low;
      return Interval{low, high, low == high ? 0 : unit};
    }
  }
  if (left.low < 0 && right.low < 0) return std::nullopt;
  return Interval::from_to(0, left.low < 0    ? right.high
                              : right.low < 0 ? left.high
                                              : std::min(left.high, right.high));
}

// In unbounded integers.
std::optional<Interval> exactly(Op op, const Interval& left, const Interval& right, Outline::Integer type) {
  const bool are_points = left.is_point() && right.is_point();
  switch (op) {
    case Op::kAdd:
      return Interval{left.low + right.low, left.high + right.high, common_divisor(left.step, right.step)};
    case Op::kSubtract:
      return Interval{left.low - right.high, left.high - right.low, common_divisor(left.step, right.step)};
    case Op::kMultiply:
      return product(left, right);
    case Op::kMin:
      return Interval::from_to(std::min(left.low, right.low), std::min(left.high, right.high));
    case Op::kMax:
      return Interval::from_to(std::max(left.low, right.low), std::max(left.high, right.high));
    case Op::kAnd:
      return are_points ? Interval::point(left.low & right.low) : masked(left, right, type);
    case Op::kShiftLeft:
    case Op::kShiftRight: {
      if (right.low < 0 || right.high >= type.bits) return std::nullopt;
      const Interval factor = Interval::from_to(power_of_two(right.low), power_of_two(right.high));
      if (op == Op::kShiftLeft) return product(left, factor);
      return left.low >= 0 ? quotient(left, factor) : std::nullopt;
    }
    default:
      break;
  }
  if (are_points && (op == Op::kOr || op == Op::kXor))
    return Interval::point(op == Op::kOr ? left.low | right.low : left.low ^ right.low);
  if (left.low < 0 || right.low < 0) return std::nullopt;
  if (op == Op::kDivide) return quotient(left, right);
  if (op == Op::kRemainder) return remainder(left, right);
  const Wide all_ones =
      power_of_two(std::bit_width(static_cast<std::uint64_t>(std::max(left.high, right.high)))) - 1;
  return Interval::from_to(0, std::min(all_ones, left.high + right.high));
}

}  // namespace

Interval Interval::all_of(Outline::Integer type) {
  if (type.bits == 0) return from_to(-power_of_two(63), power_of_two(64) - 1);
  const Wide low = type.is_signed ? -power_of_two(type.bits - 1) : 0;
  return from_to(low, low + power_of_two(type.bits) - 1);
}

Interval Interval::joined(const Interval& other) const {
  return {std::min(low, other.low), std::max(high, other.high),
          common_divisor(common_divisor(step, other.step), low - other.low)};
}

Interval Interval::widened(const Interval& other, Outline::Integer type) const {
  Interval both = joined(other);
  const Interval all = all_of(type);
  if (both.low < low) both.low -= (both.low - all.low) / both.step * both.step;
  if (both.high > high) both.high += (all.high - both.high) / both.step * both.step;
  return both;
}

std::optional<Interval> Interval::clipped(Wide least, Wide most) const {
  if (high < least || low > most) return std::nullopt;
  if (is_point()) return *this;
  const Wide first = low >= least ? low : low + (least - low + step - 1) / step * step;
  const Wide last = high <= most ? high : high - (high - most + step - 1) / step * step;
  if (first > last) return std::nullopt;
  return Interval{first, last, first == last ? 0 : step};
}

Interval Interval::converted_to(Outline::Integer type) const {
  const Interval all = all_of(type);
  if (low >= all.low && high <= all.high) return *this;
  if (type.bits == 0) return all;
  // It stays in one piece if both ends wrap around equally often.
  const Wide shift = (low - all.low) >> type.bits;
  if (shift != (high - all.low) >> type.bits) return all;
  return {low - shift * power_of_two(type.bits), high - shift * power_of_two(type.bits), step};
}

Interval calculate(Op op, const Interval& left, const Interval& right, Outline::Integer type) {
  const std::optional<Interval> result = exactly(op, left, right, type);
  if (!result) return Interval::all_of(type);
  // A compiler may assume that signed numbers do not overflow, and then they need not wrap around.
  const Interval converted = result->converted_to(type);
  return type.is_signed && converted != *result ? Interval::all_of(type) : converted;
}

}  // namespace bulkhead::checks
