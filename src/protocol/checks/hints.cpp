#include "protocol/checks/hints.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/settings/settings.h"
#include "base/state/launch.h"

namespace bulkhead::checks {
namespace {

using report::Finding;
using report::LaunchFacts;
using state::items_in;

constexpr std::int64_t kWrapAround = std::int64_t{1} << 32;

// Numbers that may be the true size of the problem, each with its name in the kernel.
std::vector<std::pair<std::uint64_t, std::string>> likely_bounds(const Finding& access,
                                                                 const LaunchFacts& launch) {
  std::vector<std::pair<std::uint64_t, std::string>> bounds;
  for (const LaunchFacts::Argument& argument : launch.arguments) {
    std::uint64_t value = 0;
    const char* const end = argument.value.data() + argument.value.size();
    if (!argument.name.empty() && std::from_chars(argument.value.data(), end, value).ptr == end)
      bounds.emplace_back(value, argument.name);
  }
  if (launch.global.size() == 1) bounds.emplace_back(access.length(), std::to_string(access.length()));
  return bounds;
}

std::string rounded_up_hint(const Finding& access, const LaunchFacts& launch) {
  constexpr std::uint64_t kLargestUsualGroup = 256;
  for (const auto& [bound, name] : likely_bounds(access, launch)) {
    for (std::size_t axis = 0; axis < std::min(access.one.work_item.size(), launch.global.size()); ++axis) {
      const std::uint64_t global = launch.global[axis];
      const std::uint64_t group =
          launch.local.empty() ? std::gcd(global, kLargestUsualGroup) : launch.local.at(axis);
      if (bound > 1 && bound < global && global - bound < group && access.length() % bound == 0 &&
          access.one.work_item[axis] >= bound) {
        return fmt::format(
            "The global size, {}, looks like {} rounded up to whole work-groups, and nothing stops the extra "
            "work-items. Guard the access with `if (get_global_id({}) < {})`.",
            global, bound, axis, name);
      }
    }
  }
  return {};
}

std::string negative_index_hint(const Finding& access, std::int64_t index) {
  // Had it not wrapped around, it would have been inside.
  if (!access.int_index.empty() && index >= -kWrapAround / 2 &&
      static_cast<std::uint64_t>(index + kWrapAround) < access.length())
    return fmt::format("The index `{}` overflows an int. Compute it in long or size_t.", access.int_index);
  return "The index is negative. Test for the lower edge, or for a sum that overflowed an int.";
}

std::string bounds_hint(const Finding& access, const LaunchFacts& launch) {
  const std::int64_t index = access.index.value_or(0);
  const bool is_local = access.memory == "local";
  const std::uint64_t items = items_in(is_local ? launch.local : launch.global);
  if (index < 0) return negative_index_hint(access, index);
  if (index < kWrapAround && index >= kWrapAround - 65536)
    return "The index is just below 2^32, as when an unsigned subtraction goes below zero.";
  const bool is_argument =
      std::ranges::count(launch.arguments, access.one.argument, &LaunchFacts::Argument::name) != 0;
  if (is_argument && access.element_size > 1 && access.object_size == items)
    return fmt::format("'{}' has one byte for each work-item. Its size may lack a factor of sizeof, here {}.",
                       access.one.argument, access.element_size);
  if (access.element_size > 1 && access.object_size % access.element_size != 0) {
    return fmt::format(
        "'{}' has {} bytes, which is no whole number of elements. The host and the kernel may disagree on "
        "its type or padding.",
        access.one.argument, access.object_size);
  }
  if (is_local && access.length() < items)
    return fmt::format("A work-group has {} work-items, and this local memory has room for {}.", items,
                       access.length());
  if (std::string hint = is_argument && access.memory == "global" ? rounded_up_hint(access, launch) : "";
      !hint.empty())
    return hint;
  if (static_cast<std::uint64_t>(index) == access.length())
    return "This is the first index past the end. Look for <= in place of <, or a neighbour with no edge "
           "test.";
  return {};
}

template <typename Number>
std::optional<std::string> lanes_of(std::string_view name, std::string_view type, std::string_view bytes) {
  if (!type.starts_with(name) || type.find_first_not_of("0123456789", name.size()) != std::string_view::npos)
    return std::nullopt;
  std::size_t count = 1;
  std::from_chars(type.data() + name.size(), type.data() + type.size(), count);
  if (count == 0 || count * sizeof(Number) > bytes.size()) return std::nullopt;
  std::vector<Number> lanes(count);
  std::memcpy(lanes.data(), bytes.data(), count * sizeof(Number));
  return count == 1 ? fmt::format("{}", +lanes[0]) : fmt::format("({})", fmt::join(lanes, ", "));
}

}  // namespace

std::string hint_for(const Finding& access, const LaunchFacts& launch) {
  if (!access.hint.empty()) return access.hint;
  if (access.defect == report::Defect::kMisaligned)
    return "GPUs fault on this, and most CPUs do not. vloadN and vstoreN need only the alignment of one "
           "element.";
  return access.defect == report::Defect::kOutOfBounds && access.object_size != 0
             ? bounds_hint(access, launch)
             : "";
}

std::string private_memory_hint(std::uint64_t private_bytes, const LaunchFacts& launch) {
  // A CPU driver may keep the variables of a whole work-group on one thread's stack.
  constexpr std::uint64_t kLargestGroup = 4096;
  constexpr std::uint64_t kSmallestStack = std::uint64_t{2} << 20;
  const std::uint64_t group =
      launch.local.empty() ? std::min(items_in(launch.global), kLargestGroup) : items_in(launch.local);
  if (private_bytes < kMostPrivateBytes && (private_bytes < 1024 || private_bytes * group < kSmallestStack))
    return {};
  return fmt::format(
      "Each work-item has {} of private variables, which may be more than the device has room for. Keep "
      "large arrays in a buffer.",
      settings::size_text(private_bytes));
}

std::string value_text(std::string_view type, std::string_view bytes) {
  for (const std::optional<std::string>& text :
       {lanes_of<std::int8_t>("char", type, bytes), lanes_of<std::uint8_t>("uchar", type, bytes),
        lanes_of<std::int16_t>("short", type, bytes), lanes_of<std::uint16_t>("ushort", type, bytes),
        lanes_of<std::int32_t>("int", type, bytes), lanes_of<std::uint32_t>("uint", type, bytes),
        lanes_of<std::int64_t>("long", type, bytes), lanes_of<std::uint64_t>("ulong", type, bytes),
        lanes_of<float>("float", type, bytes), lanes_of<double>("double", type, bytes)}) {
    if (text) return *text;
  }
  constexpr std::size_t kMostShownBytes = 32;
  const std::vector<std::uint8_t> shown(bytes.begin(),
                                        bytes.begin() + std::min(bytes.size(), kMostShownBytes));
  return fmt::format("{{{:02x}{}}}", fmt::join(shown, " "), bytes.size() > kMostShownBytes ? " ..." : "");
}

}  // namespace bulkhead::checks
