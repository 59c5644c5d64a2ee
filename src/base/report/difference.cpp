#include "base/report/difference.h"

#include <CL/cl.h>
#include <CL/cl_half.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::report {
namespace {

constexpr std::array<Scalar, 12> kScalars{{{"byte"},
                                           {"char", 1, true},
                                           {"uchar"},
                                           {"short", 2, true},
                                           {"ushort", 2},
                                           {"int", 4, true},
                                           {"uint", 4},
                                           {"long", 8, true},
                                           {"ulong", 8},
                                           {"half", 2, true, 0x7c00},
                                           {"float", 4, true, 0x7f800000},
                                           {"double", 8, true, 0x7ff0000000000000}}};

std::uint64_t sign_bit(const Scalar& scalar) { return std::uint64_t{1} << ((8 * scalar.size) - 1); }
std::uint64_t magnitude(const Scalar& scalar, std::uint64_t bits) { return bits & ~sign_bit(scalar); }
bool is_nan(const Scalar& scalar, std::uint64_t bits) { return magnitude(scalar, bits) > scalar.infinity; }

std::int64_t integer(const Scalar& scalar, std::uint64_t bits) {
  return static_cast<std::int64_t>(scalar.is_signed ? (bits ^ sign_bit(scalar)) - sign_bit(scalar) : bits);
}

double number(const Scalar& scalar, std::uint64_t bits) {
  if (scalar.size == sizeof(double)) return std::bit_cast<double>(bits);
  return scalar.size == sizeof(float) ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                      : cl_half_to_float(static_cast<cl_half>(bits));
}

// The numbers of one sign are in the order of their bits.
std::uint64_t ulps_between(const Scalar& scalar, std::uint64_t one, std::uint64_t other) {
  const auto [low, high] = std::minmax({magnitude(scalar, one), magnitude(scalar, other)});
  return ((one ^ other) & sign_bit(scalar)) != 0 ? high + low : high - low;
}

// Tells whether two floating-point numbers of one buffer are within a tolerance.
class Closeness {
 public:
  Closeness(const Scalar& scalar, std::string_view reference, std::uint64_t ulps)
      // A half has so few bits that a float's tolerance would hide any error.
      : scalar_(scalar), ulps_(scalar.size == sizeof(cl_half) ? (ulps + 63) / 64 : ulps) {
    constexpr std::uint64_t kSamples = 4096;
    const std::uint64_t length = ulps != 0 && scalar.is_float() ? reference.size() / scalar.size : 0;
    std::vector<std::uint64_t> magnitudes;
    // An odd step meets every member of a vector.
    for (std::uint64_t index = 0; index < length; index += (length / kSamples) | 1U) {
      const std::uint64_t bits = magnitude(scalar, scalar.at(reference, index));
      if (bits != 0 && bits < scalar.infinity - 1) magnitudes.push_back(bits);
    }
    if (magnitudes.empty()) return;
    const auto median = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 2;
    std::ranges::nth_element(magnitudes, median);
    distance_ = static_cast<double>(ulps_) * (number(scalar, *median + 1) - number(scalar, *median));
  }

  bool operator()(std::uint64_t one, std::uint64_t other) const {
    if (is_nan(scalar_, one) || is_nan(scalar_, other)) return is_nan(scalar_, one) && is_nan(scalar_, other);
    return ulps_between(scalar_, one, other) <= ulps_ ||
           std::abs(number(scalar_, one) - number(scalar_, other)) <= distance_;
  }

 private:
  Scalar scalar_;
  std::uint64_t ulps_;
  double distance_ = 0;
};

// A structure's members are not known. So a byte is taken for part of a float or a double if both runs have
// one of an everyday size there.
bool is_in_close_member(std::string_view reference, std::string_view other, std::uint64_t byte,
                        std::uint64_t ulps) {
  constexpr double kLargestEveryday = 1e15;
  return std::ranges::any_of(std::array{"float", "double"}, [&](const char* type) {
    const Scalar scalar = Scalar::of_type(type);
    const std::uint64_t index = byte / scalar.size;
    if (index >= reference.size() / scalar.size) return false;
    const double size = std::abs(number(scalar, scalar.at(reference, index)));
    return size > 1 / kLargestEveryday && size < kLargestEveryday &&
           ulps_between(scalar, scalar.at(reference, index), scalar.at(other, index)) <= ulps;
  });
}

void add_unequal(Difference& difference, const Scalar& scalar, std::uint64_t index, std::uint64_t reference,
                 std::uint64_t value) {
  const auto element = [&] {
    return Difference::Element{index, scalar.text_of(reference), scalar.text_of(value)};
  };
  if (difference.count++ == 0) difference.first = element();
  if (!scalar.is_float()) return;
  if (is_nan(scalar, reference) || is_nan(scalar, value)) {
    difference.nan_count += is_nan(scalar, reference) != is_nan(scalar, value) ? 1 : 0;
  } else if (const std::uint64_t ulps = ulps_between(scalar, reference, value); ulps > difference.ulps) {
    difference.ulps = ulps;
    difference.furthest = element();
  }
}

}  // namespace

Scalar Scalar::of_type(std::string_view type) {
  const auto* found =
      std::ranges::find(kScalars, type.substr(0, type.find_last_not_of("0123456789* ") + 1), &Scalar::name);
  return found != kScalars.end() ? *found : kScalars.front();
}

Scalar Scalar::of_channel(std::uint32_t channel_type) {
  struct Channel {
    std::uint32_t type;
    const char* scalar;
    bool is_normalized = false;
  };
  constexpr std::array kChannels{Channel{CL_FLOAT, "float"},
                                 Channel{CL_HALF_FLOAT, "half"},
                                 Channel{CL_SIGNED_INT32, "int"},
                                 Channel{CL_UNSIGNED_INT32, "uint"},
                                 Channel{CL_SIGNED_INT16, "short"},
                                 Channel{CL_UNSIGNED_INT16, "ushort"},
                                 Channel{CL_SIGNED_INT8, "char"},
                                 Channel{CL_UNSIGNED_INT8, "uchar"},
                                 Channel{CL_SNORM_INT16, "short", true},
                                 Channel{CL_UNORM_INT16, "ushort", true},
                                 Channel{CL_SNORM_INT8, "char", true},
                                 Channel{CL_UNORM_INT8, "uchar", true}};
  const auto* found = std::ranges::find(kChannels, channel_type, &Channel::type);
  if (found == kChannels.end()) return kScalars.front();
  Scalar scalar = of_type(found->scalar);
  scalar.is_normalized = found->is_normalized;
  return scalar;
}

std::uint64_t Scalar::at(std::string_view bytes, std::uint64_t index) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + index * size, size);
  return bits;
}

std::string Scalar::text_of(std::uint64_t bits) const {
  if (!is_float()) return is_signed ? fmt::to_string(integer(*this, bits)) : fmt::to_string(bits);
  return size == sizeof(double) ? fmt::to_string(number(*this, bits))
                                : fmt::to_string(static_cast<float>(number(*this, bits)));
}

Difference compare(const Scalar& scalar, std::string_view reference, std::string_view other,
                   Tolerance tolerance, const std::function<void(std::uint64_t)>& on_each) {
  constexpr std::size_t kPartBytes = 4096;
  const Closeness are_close(scalar, reference, tolerance.ulps);
  const auto is_tolerated = [&](std::uint64_t index, std::uint64_t one, std::uint64_t another) {
    if (tolerance.is_bitwise) return false;
    if (scalar.is_float()) return are_close(one, another);
    if (tolerance.ulps == 0) return false;
    if (scalar.is_normalized) return std::abs(integer(scalar, one) - integer(scalar, another)) <= 1;
    return scalar.name == kScalars.front().name &&
           is_in_close_member(reference, other, index, tolerance.ulps);
  };
  Difference difference{.type = std::string(scalar.name), .length = reference.size() / scalar.size};
  for (std::size_t start = 0; start < reference.size(); start += kPartBytes) {
    if (reference.substr(start, kPartBytes) == other.substr(start, kPartBytes)) continue;
    const std::uint64_t end = std::min<std::uint64_t>(difference.length, (start + kPartBytes) / scalar.size);
    for (std::uint64_t index = start / scalar.size; index < end; ++index) {
      const std::array bits{scalar.at(reference, index), scalar.at(other, index)};
      if (bits[0] == bits[1] || is_tolerated(index, bits[0], bits[1])) continue;
      add_unequal(difference, scalar, index, bits[0], bits[1]);
      if (on_each) on_each(index);
    }
  }
  return difference;
}

std::string describe(const Difference& difference) {
  const auto values = [](const Difference::Element& element) {
    return fmt::format("at index {}, {} against {}", element.index, element.reference, element.value);
  };
  std::string text = fmt::format("argument {}{} differs in {} of {} {}s", difference.argument,
                                 difference.name.empty() ? "" : ", '" + difference.name + "',",
                                 difference.count, difference.length, difference.type);
  if (difference.furthest)
    text += fmt::format(", by up to {} ULP{} ({})", difference.ulps, difference.ulps == 1 ? "" : "s",
                        values(*difference.furthest));
  if (difference.nan_count != 0) text += fmt::format(", with {} NaN in one run only", difference.nan_count);
  if (!difference.furthest || difference.furthest->index != difference.first.index)
    text += ", first " + values(difference.first);
  return text;
}

void to_json(nlohmann::ordered_json& object, const Difference& difference) {
  using Json = nlohmann::ordered_json;
  const auto element = [](const Difference::Element& one) {
    return Json{{"index", one.index}, {"reference_value", one.reference}, {"value", one.value}};
  };
  object.update(Json{{"argument_index", difference.argument},
                     {"argument", difference.name},
                     {"type", difference.type},
                     {"length", difference.length},
                     {"count", difference.count},
                     {"nan_count", difference.nan_count},
                     {"first", element(difference.first)}});
  if (difference.furthest)
    object.update({{"ulps", difference.ulps}, {"furthest", element(*difference.furthest)}});
}

}  // namespace bulkhead::report
