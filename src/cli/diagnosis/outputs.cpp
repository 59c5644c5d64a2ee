#include "cli/diagnosis/outputs.h"

#include <CL/cl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <CL/cl_half.h>
#include "base/os/fd.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::diagnosis {
namespace {

// Compares and prints values of one of OpenCL C's scalar types, given their bits.
struct Scalar {
  std::string_view name;
  std::size_t size = 1;
  bool is_signed = false;
  std::uint64_t infinity = 0;  // Its bits, for floating point.

  std::uint64_t sign_bit() const { return std::uint64_t{1} << ((8 * size) - 1); }
  bool is_nan(std::uint64_t bits) const { return (bits & ~sign_bit()) > infinity; }

  // The numbers of one sign are in the order of their bits.
  std::uint64_t ulps_between(std::uint64_t one, std::uint64_t other) const {
    const auto [low, high] = std::minmax({one & ~sign_bit(), other & ~sign_bit()});
    return ((one ^ other) & sign_bit()) != 0 ? high + low : high - low;
  }

  std::string text_of(std::uint64_t bits) const {
    if (name == "double") return fmt::to_string(std::bit_cast<double>(bits));
    if (name == "float") return fmt::to_string(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    if (name == "half") return fmt::to_string(cl_half_to_float(static_cast<cl_half>(bits)));
    return is_signed ? fmt::to_string(static_cast<std::int64_t>((bits ^ sign_bit()) - sign_bit()))
                     : fmt::to_string(bits);
  }
};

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

// For a parameter's type, such as "float4*".
const Scalar& scalar_in(std::string_view type) {
  const auto* found =
      std::ranges::find(kScalars, type.substr(0, type.find_last_not_of("0123456789* ") + 1), &Scalar::name);
  return found != kScalars.end() ? *found : kScalars.front();
}

const Scalar& scalar_in(const state::ImageRecord& image) {
  switch (image.channel_type) {
    case CL_FLOAT:
      return scalar_in("float");
    case CL_HALF_FLOAT:
      return scalar_in("half");
    case CL_SIGNED_INT32:
      return scalar_in("int");
    case CL_UNSIGNED_INT32:
      return scalar_in("uint");
    case CL_SIGNED_INT16:
    case CL_SNORM_INT16:
      return scalar_in("short");
    case CL_UNSIGNED_INT16:
    case CL_UNORM_INT16:
      return scalar_in("ushort");
    default:
      return scalar_in("byte");
  }
}

// The part of a file of outputs that an argument sees.
struct Output {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  const Scalar* scalar = nullptr;
};

void add_unequal(Difference& difference, const Scalar& scalar, std::uint64_t index, std::uint64_t reference,
                 std::uint64_t value) {
  const auto element = [&] {
    return Difference::Element{index, scalar.text_of(reference), scalar.text_of(value)};
  };
  if (scalar.infinity != 0) {
    const int nans = static_cast<int>(scalar.is_nan(reference)) + static_cast<int>(scalar.is_nan(value));
    const std::uint64_t ulps = scalar.ulps_between(reference, value);
    if (nans == 2 || ulps == 0) return;
    difference.nan_count += nans;
    if (nans == 0 && ulps > difference.ulps) {
      difference.ulps = ulps;
      difference.furthest = element();
    }
  }
  if (difference.count++ == 0) difference.first = element();
}

std::string read_output(const os::Fd& file, std::uint64_t start, std::size_t size) {
  std::string bytes(size, '\0');
  if (std::cmp_not_equal(pread(file.get(), bytes.data(), size, static_cast<off_t>(start)), size))
    throw std::runtime_error("a run's outputs are cut short");
  return bytes;
}

Difference compare(const Output& output, const os::Fd& reference, const os::Fd& other) {
  constexpr std::uint64_t kPartBytes = std::uint64_t{1} << 20;
  const Scalar& scalar = *output.scalar;
  Difference difference{.type = std::string(scalar.name), .length = output.size / scalar.size};
  for (std::uint64_t start = 0; start < output.size; start += kPartBytes) {
    const std::size_t size = std::min(kPartBytes, output.size - start);
    const std::array parts{read_output(reference, output.start + start, size),
                           read_output(other, output.start + start, size)};
    if (parts[0] == parts[1]) continue;
    for (std::size_t at = 0; at + scalar.size <= size; at += scalar.size) {
      std::array<std::uint64_t, 2> bits{};
      for (std::size_t side = 0; side < 2; ++side) std::memcpy(&bits[side], &parts[side][at], scalar.size);
      if (bits[0] != bits[1]) add_unequal(difference, scalar, (start + at) / scalar.size, bits[0], bits[1]);
    }
  }
  return difference;
}

}  // namespace

std::vector<Difference> compare_outputs(const capsule::Capsule& capsule, const checks::Kernel& kernel,
                                        const os::Fd& reference, const os::Fd& other) {
  std::map<state::Id, std::uint64_t> starts;
  for (std::uint64_t start = 0; const state::Id memory : capsule.memories())
    starts[memory] = std::exchange(start, start + capsule.size_of(memory));

  std::vector<Difference> differences;
  std::set<std::pair<std::uint64_t, std::uint64_t>> compared;
  const std::vector<state::Argument>& arguments = capsule.launch.value().arguments;
  const bool has_source = kernel.parameters.size() == arguments.size();
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const state::Id memory = capsule::memory_of(arguments[index]);
    if (memory == state::Id::kNone) continue;
    const capsule::View view = capsule.view_of(memory);
    const auto* image = capsule.object(memory).as<state::ImageRecord>();
    const Output output{
        starts.at(view.owner) + view.offset, view.size,
        image != nullptr ? &scalar_in(*image) : &scalar_in(has_source ? kernel.parameters[index].type : "")};
    if (!compared.emplace(output.start, output.size).second) continue;
    Difference difference = compare(output, reference, other);
    difference.argument = index;
    if (has_source) difference.name = kernel.parameters[index].name;
    if (difference.count != 0) differences.push_back(std::move(difference));
  }
  return differences;
}

std::string runs_compared(const Comparison& comparison) {
  return comparison.is_repeat ? "between two runs on " + comparison.device
                              : fmt::format("between {} and {}", comparison.reference, comparison.device);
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

}  // namespace bulkhead::diagnosis
