#include "protocol/checks/hints.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/settings/settings.h"
#include "base/state/launch.h"
#include "protocol/checks/extents.h"

namespace bulkhead::checks {
namespace {

using report::Defect;
using report::Finding;
using report::LaunchFacts;
using state::items_in;

constexpr const char* kNoLocalSize =
    "The launch gives no local size, so the driver chose one. Give the size that this local memory was made "
    "for.";
constexpr std::int64_t kWrapAround = std::int64_t{1} << 32;

bool is_argument(const Finding& access, const LaunchFacts& launch) {
  return std::ranges::count(launch.arguments, access.one.argument, &LaunchFacts::Argument::name) != 0;
}

// Whether that is the element that the work-item's ids name, by rows or by columns.
bool is_own_element(std::uint64_t element, const std::vector<std::uint64_t>& item, const Extents& extents) {
  if (item.size() != extents.size()) return false;
  std::uint64_t by_rows = 0;
  std::uint64_t by_columns = 0;
  for (std::size_t axis = 0, back = item.size() - 1; axis < item.size(); ++axis, --back) {
    by_rows = by_rows * extents[back].value + item[back];
    by_columns = by_columns * extents[axis].value + item[axis];
  }
  return element == by_rows || element == by_columns;
}

// The extents that the global size is a rounding of, if a work-item beyond them has made the access at its
// own element. Only then is a guard sure to stop the access, and no other.
std::optional<Extents> extents_behind(const Finding& access, const LaunchFacts& launch) {
  const bool may_be_stray = access.defect == Defect::kOutOfBounds || access.defect == Defect::kRace;
  if (!may_be_stray || launch.local.size() != launch.global.size() || access.index.value_or(-1) < 0 ||
      access.memory == "local" || !is_argument(access, launch))
    return std::nullopt;
  return find_extents(launch, access.length(), [&](const Extents& extents) {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis].value > launch.global[axis] ||
          launch.global[axis] - extents[axis].value >= launch.local[axis])
        return false;
    }
    const std::uint64_t element = access.index.value_or(0) / (access.length() / items_within(extents));
    const auto is_stray = [&](const Finding::Side& side) {
      return is_own_element(element, side.work_item, extents) &&
             !std::ranges::equal(side.work_item, extents, std::less(), {}, &Extent::value);
    };
    return is_stray(access.one) || is_stray(access.other.value_or(access.one));
  });
}

std::string texts_of(const Extents& extents) {
  std::string text;
  for (const Extent& extent : extents) text += (text.empty() ? "" : " by ") + extent.text();
  return text;
}

// What the buffer has for each work-item, if that looks like the size of another type.
std::optional<std::uint64_t> other_element_size(const Finding& access, const LaunchFacts& launch) {
  const std::uint64_t items = items_in(access.memory == "local" ? launch.local : launch.global);
  if (!is_argument(access, launch) || items == 0 || access.object_size % items != 0) return std::nullopt;
  const std::uint64_t each = access.object_size / items;
  return each < access.element_size && (each == 1 || each % 4 == 0) ? std::optional(each) : std::nullopt;
}

std::string edge_hint(const Finding& access, const LaunchFacts& launch) {
  const auto reaches_only = [&](std::uint64_t elements) {
    return access.reach_bits != 0 &&
           access.reach_bits <= static_cast<int>(std::bit_width(elements * access.element_size));
  };
  if (reaches_only(1))
    return "This is the first index past the end. Look for <= in place of <, or a neighbour with no edge "
           "test.";
  if (const std::vector<std::uint64_t>& item = access.one.work_item;
      item.size() == 1 && is_argument(access, launch) && items_in(launch.global) > access.length() &&
      std::cmp_equal(item[0], access.index.value_or(0)))
    return fmt::format("The launch has {} work-items, which is more than '{}' has elements.",
                       items_in(launch.global), access.one.argument);
  for (const Extent& row : launch.global.size() > 1 ? sizes_among(launch) : Extents()) {
    if (access.length() % row.value == 0 && reaches_only(row.value))
      return "The accesses go about one row past the end. Look for <= in place of <, or an edge that is "
             "clamped to the size in place of the size less one.";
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
  const std::optional<std::uint64_t> each = other_element_size(access, launch);
  if (each == 1U) {
    return fmt::format("'{}' has one byte for each work-item. Its size may lack a factor of sizeof, here {}.",
                       access.one.argument, access.element_size);
  }
  if (each) {
    return fmt::format(
        "'{}' has {} bytes for each work-item, and its elements have {}. The host and the kernel may "
        "disagree on "
        "its type or padding.",
        access.one.argument, *each, access.element_size);
  }
  if (access.element_size > 1 && access.object_size % access.element_size != 0) {
    return fmt::format(
        "'{}' has {} bytes, which is no whole number of elements. The host and the kernel may disagree on "
        "its type or padding.",
        access.one.argument, access.object_size);
  }
  if (is_local && launch.local.empty()) return kNoLocalSize;
  if (is_local && access.length() < items)
    return fmt::format("A work-group has {} work-items, and this local memory has room for {}.", items,
                       access.length());
  return edge_hint(access, launch);
}

std::string unset_local_hint(const Finding& read, const LaunchFacts& launch) {
  if (read.memory != "local" || read.length() <= 1) return {};
  if (launch.local.empty()) return kNoLocalSize;
  if (read.length() <= items_in(launch.local)) return {};
  return fmt::format(
      "'{}' has {} elements, and a work-group has {} work-items. Look for elements that none of them fills, "
      "or for a local size that the kernel was not written for.",
      read.one.argument, read.length(), items_in(launch.local));
}

// Work-items of different rows and columns write one element in one statement, so the rows overlap.
std::string overlapping_rows_hint(const Finding& race, const LaunchFacts& launch) {
  const Finding::Side other = race.other.value_or(race.one);
  const std::vector<std::uint64_t>& one = race.one.work_item;
  if (!race.one.is_write() || race.one.place.line != other.place.line || one.size() != 2 ||
      other.work_item.size() != 2 || one[0] == other.work_item[0] || one[1] == other.work_item[1] ||
      !race.index)
    return {};
  const auto index = static_cast<std::uint64_t>(*race.index);
  if (race.row_length != 0)
    return fmt::format(
        "This is {}[{}][{}], and its rows have {} elements. A column past the end of a row lands in the "
        "next.",
        race.one.argument, index / race.row_length, index % race.row_length, race.row_length);
  for (const Extent& stride : sizes_among(launch)) {
    if (index != one[1] * stride.value + one[0] ||
        index != other.work_item[1] * stride.value + other.work_item[0])
      continue;
    return fmt::format("The index puts rows {} elements apart, and work-item {} of a row writes too.",
                       stride.text(), std::max(one[0], other.work_item[0]));
  }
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

std::string guard_hint(const Finding& access, const LaunchFacts& launch) {
  const std::optional<Extents> extents = extents_behind(access, launch);
  if (!extents) return {};
  // With no argument to vouch for the size, the buffer may as well be too small.
  if (std::ranges::all_of(*extents, &std::string::empty, &Extent::name) && other_element_size(access, launch))
    return {};
  std::vector<std::string> tests;
  for (std::size_t axis = 0; axis < extents->size(); ++axis) {
    if (extents->at(axis).value != launch.global[axis])
      tests.push_back(fmt::format("get_global_id({}) < {}", axis, extents->at(axis).expression()));
  }
  return fmt::format(
      "The global size, {}, looks like {} rounded up to whole work-groups, and nothing stops the extra "
      "work-items. Guard the access with `if ({})`.",
      report::coordinates(launch.global), texts_of(*extents), fmt::join(tests, " && "));
}

std::string hint_for(const Finding& access, const LaunchFacts& launch) {
  if (!access.hint.empty()) return access.hint;
  if (std::string hint = guard_hint(access, launch); !hint.empty()) return hint;
  switch (access.defect) {
    case Defect::kOutOfBounds:
      return access.object_size != 0 ? bounds_hint(access, launch) : "";
    case Defect::kMisaligned:
      return "GPUs fault on this, and most CPUs do not. vloadN and vstoreN need only the alignment of one "
             "element.";
    case Defect::kRace:
      return overlapping_rows_hint(access, launch);
    case Defect::kUninitialized:
      return unset_local_hint(access, launch);
    default:
      return {};
  }
}

std::string unwritten_hint(std::uint64_t first_unwritten, std::uint64_t length, const LaunchFacts& launch) {
  const std::vector<std::uint64_t>& global = launch.global;
  const auto rounds_down = [&](const Extents& extents) {
    const auto is_launched = [&](std::uint64_t element) {
      element /= length / items_within(extents);
      for (std::size_t axis = 0; axis < extents.size(); element /= extents[axis++].value) {
        if (element % extents[axis].value >= global[axis]) return false;
      }
      return true;
    };
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (global[axis] != extents[axis].value / launch.local[axis] * launch.local[axis]) return false;
    }
    return first_unwritten != 0 && is_launched(first_unwritten - 1) && !is_launched(first_unwritten);
  };
  if (const auto extents =
          launch.local.size() == global.size() ? find_extents(launch, length, rounds_down) : std::nullopt)
    return fmt::format(
        "The global size, {}, is {} rounded down to whole work-groups, so no work-item has the rest. Round "
        "it up, "
        "and stop the extra work-items in the kernel.",
        report::coordinates(global), texts_of(*extents));
  const auto is_turned = [&](const Extents& extents) {
    return extents.size() == 2 && !extents[0].name.empty() && !extents[1].name.empty() &&
           extents[1].value > global[1] && extents[1].value <= global[0] && extents[0].value <= global[1] &&
           first_unwritten == extents[0].value * global[1] * (length / items_within(extents));
  };
  if (const auto extents = find_extents(launch, length, is_turned))
    return fmt::format(
        "The launch wrote {} rows of {} elements, where {}. It would cover them all if {} and {} were "
        "swapped.",
        global[1], extents->front().text(), extents->back().text(), extents->front().name,
        extents->back().name);
  if (first_unwritten == items_in(global))
    return fmt::format("The launch has {} work-items, which is fewer than the buffer's {} elements.",
                       first_unwritten, length);
  return {};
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
