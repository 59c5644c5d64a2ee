#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

// Compares what two runs of a launch left in a buffer or an image.
namespace bulkhead::report {

// One of OpenCL C's scalar types. A value is given by its bits.
struct Scalar {
  std::string_view name;
  std::size_t size = 1;
  bool is_signed = false;
  std::uint64_t infinity = 0;  // Its bits, for floating point.
  bool is_normalized = false;  // An image's channel, which drivers may round either way.

  // For a parameter's type: "float" for "float4*", and "byte" for a structure or an unknown type.
  static Scalar of_type(std::string_view type);
  static Scalar of_channel(std::uint32_t channel_type);

  bool is_float() const { return infinity != 0; }
  std::uint64_t at(std::string_view bytes, std::uint64_t index) const;
  std::string text_of(std::uint64_t bits) const;
};

// How one buffer or image differs between two runs.
struct Difference {
  struct Element {
    std::uint64_t index = 0;  // In scalars of `type`, from the start of what the argument sees.
    std::string reference;    // The two values, as text.
    std::string value;
  };

  std::size_t argument = 0;
  std::string name;  // Empty without the source.
  std::string type;
  std::uint64_t length = 0;
  std::uint64_t count = 0;      // Of the scalars that differ.
  std::uint64_t nan_count = 0;  // Of those, the ones that are NaN in one run only.
  Element first;
  // For floating point, the two numbers that are furthest apart. A ULP is the step from one number to the
  // next.
  std::optional<Element> furthest;
  std::uint64_t ulps = 0;
};

// How to compare.
struct Tolerance {
  bool is_bitwise = false;  // Otherwise all NaNs count as equal, and so do both zeros.
  // A number that is smaller than the median of its buffer may differ by this many of the median's ULPs,
  // since a sum that cancels keeps the error of its terms.
  std::uint64_t ulps = 0;
};

// `on_each` hears the index of each scalar that differs.
Difference compare(const Scalar& scalar, std::string_view reference, std::string_view other,
                   Tolerance tolerance = {}, const std::function<void(std::uint64_t)>& on_each = {});

// "argument 1, 'out', differs in 3 of 64 floats, by up to 2 ULPs (at index 7, 0.1 against 0.100000016)".
std::string describe(const Difference& difference);
// Adds its keys to `object`.
void to_json(nlohmann::ordered_json& object, const Difference& difference);

}  // namespace bulkhead::report
