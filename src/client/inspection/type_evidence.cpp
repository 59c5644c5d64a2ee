#include "client/inspection/type_evidence.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/jvm.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {
namespace {

using Words = std::vector<std::uint32_t>;

constexpr double kLargestPlainNumber = 65536;
constexpr std::size_t kLeastValues = 4;

std::string with_article(const std::string& type) { return (type.starts_with('i') ? "an " : "a ") + type; }

template <typename Float, typename Integer>
std::string float_with_integers_bits(std::string_view bytes) {
  const auto integer = wire::from_bytes<Integer>(std::string(bytes));
  // All ones is a usual NaN, and Java's programs often take Float.MIN_VALUE for the lowest float.
  const bool is_usual = integer == 0 || integer == -1 || (integer == 1 && report::running_jvm() != nullptr);
  if (is_usual || integer < -kLargestPlainNumber || integer >= Integer{1} << 22) return "";
  return fmt::format("was given the bits of the integer {}, which mean {:.2g}", integer,
                     std::bit_cast<Float>(integer));
}

template <typename Float, typename Integer>
std::string integer_with_floats_bits(std::string_view bytes, const LaunchNumbers& launch) {
  const auto integer = wire::from_bytes<Integer>(std::string(bytes));
  const auto number = std::bit_cast<Float>(integer);
  // The bits of 2.0 are a power of two.
  const bool is_plain = std::abs(number) >= 1 && std::abs(number) <= kLargestPlainNumber &&
                        std::abs(number) != 2 && std::trunc(number) == number;
  const bool may_be_size =
      static_cast<std::uint64_t>(integer) <= std::max(launch.largest_buffer, launch.counts.front());
  if (!is_plain || may_be_size) return "";
  return fmt::format("was given the bits of the {} {:.1f}, which mean {}",
                     sizeof(Float) == 4 ? "float" : "double", number, integer);
}

Words words_in(std::string_view sample) {
  Words words(sample.size() / sizeof(std::uint32_t));
  if (!words.empty()) std::memcpy(words.data(), sample.data(), words.size() * sizeof(std::uint32_t));
  return words;
}

bool is_count(std::uint64_t length, const LaunchNumbers& launch) {
  return std::ranges::any_of(launch.counts, [&](std::uint64_t count) {
    return count != 0 && length % count == 0 &&
           (count == length || std::ranges::count(launch.counts, length / count) != 0);
  });
}

bool has_stride(const wire::MemoryUse& use, std::int64_t bytes) {
  return use.offset && use.offset->per_item == bytes;
}

// Read as floats, the high half of an ordinary double is ordinary too. Its low half is either noise, with
// both tiny and huge values, or zero. Pairs of floats may have zeros as well, so those need the size as
// further evidence.
bool holds_doubles(const wire::Parameter& parameter, std::uint64_t size, const Words& words,
                   const LaunchNumbers& launch) {
  constexpr double kWild = 1e15;
  std::size_t values = 0;
  std::size_t tiny = 0;
  std::size_t huge = 0;
  bool are_round = true;
  for (std::size_t at = 0; at + 1 < words.size(); at += 2) {
    const double value = std::abs(std::bit_cast<double>(std::uint64_t{words[at + 1]} << 32 | words[at]));
    if (value == 0) continue;
    if (!(value > 1 / kWild / kWild && value < kWild)) return false;
    const float low = std::abs(std::bit_cast<float>(words[at]));
    const bool is_tiny = std::isnormal(low) && low < 1 / kWild;
    const bool is_huge = std::isnormal(low) && low > kWild;
    ++values;
    tiny += is_tiny ? 1 : 0;
    huge += is_huge ? 1 : 0;
    are_round &= (low == 0 || is_tiny || is_huge) && value > 0.05 && value < 1e9;
  }
  if (size % sizeof(double) != 0 || values < kLeastValues) return false;
  if (std::min(tiny, huge) > values / 16 && tiny + huge >= std::max<std::size_t>(3, values / 3)) return true;
  return are_round && parameter.element_size == sizeof(float) && is_count(size / sizeof(double), launch) &&
         std::ranges::none_of(parameter.uses,
                              [](const wire::MemoryUse& use) { return has_stride(use, sizeof(double)); });
}

// Pairs of integers may look the same, so the kernel must also leave the buffer's second half alone.
bool holds_longs(const wire::Parameter& parameter, std::uint64_t size, const Words& words,
                 const LaunchNumbers& launch) {
  std::set<std::uint32_t> values;
  for (std::size_t at = 0; at + 1 < words.size(); at += 2) {
    if (words[at + 1] != (words[at] >> 31 == 0 ? 0 : UINT32_MAX)) return false;
    values.insert(words[at]);
  }
  return values.size() > kLeastValues && size == launch.counts.front() * sizeof(std::int64_t) &&
         std::ranges::all_of(parameter.uses, [](const wire::MemoryUse& use) {
           return has_stride(use, sizeof(std::int32_t)) && use.offset->constant == 0 &&
                  use.offset->per_argument.empty();
         });
}

// How many of the first `count` words differ in magnitude from the word `stride` bytes further on.
std::size_t differences(const Words& words, std::size_t count, std::uint64_t stride) {
  const auto magnitude = [](std::uint32_t word) {
    return word >> 24 != 0 ? word >> 24 : 256 + (static_cast<std::uint32_t>(std::bit_width(word)) + 7) / 8;
  };
  std::size_t different = 0;
  for (std::size_t at = 0; at < count; ++at)
    different += magnitude(words[at]) != magnitude(words[at + stride / sizeof(std::uint32_t)]) ? 1 : 0;
  return different;
}

// The same member of two structures tends to hold like values, so the data repeats at the host's size. Zero
// unless it does so far better than at the kernel's.
std::uint64_t size_at_which_data_repeats(std::uint64_t declared, std::uint64_t size, const Words& words) {
  constexpr std::size_t kLeastDifferences = 8;
  const std::size_t longest = 2 * declared / sizeof(std::uint32_t);
  if (words.size() <= longest) return 0;
  const std::size_t count = words.size() - longest;
  const std::size_t as_declared = differences(words, count, declared);
  if (as_declared < std::max(kLeastDifferences, count / 4)) return 0;
  std::uint64_t best = 0;
  std::size_t fewest = as_declared / 4;
  for (std::uint64_t stride = declared / 8 * 4 + 4; stride < 2 * declared; stride += sizeof(std::uint32_t)) {
    if (const std::size_t found = size % stride == 0 ? differences(words, count, stride) : SIZE_MAX;
        found < fewest) {
      best = stride;
      fewest = found;
    }
  }
  return best;
}

// Zero unless the buffer holds no whole number of the kernel's elements, and does hold one with less padding
// for each work-item.
std::uint64_t size_without_padding(const wire::Parameter& parameter, std::uint64_t size,
                                   const LaunchNumbers& launch) {
  for (const std::uint64_t count :
       size % parameter.element_size != 0 ? launch.counts : std::vector<std::uint64_t>()) {
    if (count != 0 && size % count == 0 && size / count < parameter.element_size &&
        size / count + parameter.padding + parameter.spare_lanes >= parameter.element_size)
      return size / count;
  }
  return 0;
}

std::string wrong_layout(const wire::Parameter& parameter, std::uint64_t size, const Words& words,
                         const LaunchNumbers& launch) {
  std::uint64_t hosts = size_without_padding(parameter, size, launch);
  if (hosts == 0 && parameter.element_size % sizeof(std::uint32_t) == 0)
    hosts = size_at_which_data_repeats(parameter.element_size, size, words);
  if (hosts == 0) return "";
  const std::uint64_t padding = parameter.padding != 0 ? parameter.padding : parameter.spare_lanes;
  return fmt::format("has {} bytes, which is {} {} of {} bytes, but the kernel's {} has {}{}", size,
                     size / hosts, parameter.is_structure ? "structures" : "vectors", hosts,
                     parameter.type.substr(0, parameter.type.size() - 1), parameter.element_size,
                     padding != 0 ? fmt::format(", with {} of padding", padding) : "");
}

bool is_of_floats(const std::string& type) {
  return type.starts_with("float") && type.find_first_not_of("0123456789", 5) == type.size() - 1;
}

}  // namespace

std::string wrong_size(const wire::Parameter& parameter, std::size_t size) {
  const bool is_value = !parameter.is_pointer && !parameter.type.ends_with("_t") &&
                        parameter.type.find("pipe") == std::string::npos;
  if (!is_value || size == parameter.element_size) return "";
  return fmt::format(
      "is {} of {} bytes{}, and was given {}", with_article(parameter.type), parameter.element_size,
      parameter.padding != 0 ? fmt::format(", with {} of padding", parameter.padding) : "", size);
}

std::string wrong_bits(const wire::Parameter& parameter, std::string_view bytes,
                       const LaunchNumbers& launch) {
  if (!parameter.is_computed_with) return "";
  const std::string& type = parameter.type;
  std::string given;
  if (type == "float") given = float_with_integers_bits<float, std::int32_t>(bytes);
  if (type == "double") given = float_with_integers_bits<double, std::int64_t>(bytes);
  if (type == "int" || type == "uint") given = integer_with_floats_bits<float, std::int32_t>(bytes, launch);
  if (type == "long" || type == "ulong")
    given = integer_with_floats_bits<double, std::int64_t>(bytes, launch);
  return given.empty() ? "" : fmt::format("is {}, and {}", with_article(type), given);
}

bool takes_odd_values(const wire::Parameter& parameter, std::string_view bytes) {
  const auto is_dwindling = []<typename Float>(Float value) {
    return value != 0 && std::abs(value) < std::numeric_limits<Float>::min() * Float{1e9};
  };
  const std::string value(bytes);
  if (parameter.type == "float") return is_dwindling(wire::from_bytes<float>(value));
  if (parameter.type == "double") return is_dwindling(wire::from_bytes<double>(value));
  // The top byte of a number of ordinary size only repeats its sign.
  return !bytes.empty() && bytes.back() != '\0' && bytes.back() != '\xff';
}

std::string wrong_elements(const wire::Parameter& parameter, std::uint64_t size, std::string_view sample,
                           const LaunchNumbers& launch) {
  const Words words = words_in(sample);
  if (parameter.is_structure || parameter.spare_lanes != 0) {
    if (std::string layout = wrong_layout(parameter, size, words, launch); !layout.empty()) return layout;
  }
  if (is_of_floats(parameter.type) && parameter.is_computed_with &&
      holds_doubles(parameter, size, words, launch))
    return fmt::format("is a {}, and its buffer holds what look like {} doubles (float64)", parameter.type,
                       size / sizeof(double));
  if ((parameter.type == "int*" || parameter.type == "uint*") && holds_longs(parameter, size, words, launch))
    return fmt::format("is {}, and its buffer holds what look like {} longs (int64)",
                       with_article(parameter.type), size / sizeof(std::int64_t));
  return "";
}

}  // namespace bulkhead::inspection
