#include <fmt/format.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>
#include <variant>

#include "diagnosis/finding.h"
#include "capsule/capsule.h"
#include "diagnosis/interpret.h"
#include "diagnosis/text.h"

namespace bulkhead::diagnosis {
namespace {

// A number that may be the true problem size, and the expression for it in the kernel.
struct Bound {
  std::uint64_t value = 0;
  std::string spelling;
};

std::vector<Bound> likely_bounds(const ArrayAccess& array_access, const CheckedLaunch& checked) {
  std::vector<Bound> bounds;
  for (std::size_t index = 0; index < checked.parameters.size(); ++index) {
    const auto* value = std::get_if<capsule::Value>(&checked.launch.arguments.at(index));
    if (!value || (value->bytes.size() != 4 && value->bytes.size() != 8)) continue;
    Bound& bound = bounds.emplace_back(Bound{0, checked.parameters[index].name});
    std::memcpy(&bound.value, value->bytes.data(), value->bytes.size());
  }
  if (checked.launch.global.size() == 1)
    bounds.push_back({array_access.length, std::to_string(array_access.length)});
  return bounds;
}

std::string rounded_up_hint(const Finding& finding, const ArrayAccess& array_access,
                            const CheckedLaunch& checked) {
  const capsule::Launch& launch = checked.launch;
  for (const Bound& bound : likely_bounds(array_access, checked)) {
    for (std::size_t axis = 0; axis < finding.site.work_item.size(); ++axis) {
      const std::uint64_t global = launch.global[axis];
      if (bound.value > 1 && bound.value < global && global - bound.value < launch.local.at(axis) &&
          array_access.length % bound.value == 0 && finding.site.work_item[axis] >= bound.value) {
        return fmt::format(
            "The global size, {}, looks like {} rounded up to whole work-groups, and nothing stops the extra "
            "work-items. Guard the access with `if (get_global_id({}) < {})`.",
            global, bound.value, axis, bound.spelling);
      }
    }
  }
  return {};
}

std::string bounds_hint(const Finding& finding, const ArrayAccess& array_access,
                        const CheckedLaunch& checked) {
  const bool is_local = finding.space == "local";
  const std::uint64_t items = product(is_local ? checked.launch.local : checked.launch.global);
  constexpr std::int64_t kWrapped = std::int64_t{1} << 32;
  if (array_access.index < 0)
    return "The index is negative. Test for the lower edge, or for a sum that overflowed an int.";
  if (array_access.index < kWrapped && array_access.index >= kWrapped - 65536) {
    return "The index is just below 2^32, as when an unsigned subtraction goes below zero.";
  }
  if (array_access.element_size > 1 && array_access.length * array_access.element_size == items) {
    return fmt::format("'{}' has one byte for each work-item. Its size may lack a factor of sizeof, here {}.",
                       finding.argument, array_access.element_size);
  }
  if (array_access.spare_bytes != 0) {
    return fmt::format(
        "'{}' has {} bytes, which is no whole number of elements. The host and the kernel may disagree on "
        "its "
        "type or padding.",
        finding.argument, array_access.length * array_access.element_size + array_access.spare_bytes);
  }
  if (is_local && array_access.length < items) {
    return fmt::format("A work-group has {} work-items, and this local memory has room for {}.", items,
                       array_access.length);
  }
  if (finding.space == "global" && array_access.element_size != 0) {
    if (std::string hint = rounded_up_hint(finding, array_access, checked); !hint.empty()) return hint;
  }
  if (static_cast<std::uint64_t>(array_access.index) == array_access.length) {
    return "This is the first index past the end. Look for <= in place of <, or a neighbour with no edge "
           "test.";
  }
  return {};
}

std::string race_hint(const Finding& finding) {
  if (finding.other && finding.other->work_group != finding.site.work_group) {
    return "They are in different work-groups, which no barrier orders. Use atomics, or a second launch.";
  }
  const char* const fence = finding.space == "local" ? "CLK_LOCAL_MEM_FENCE" : "CLK_GLOBAL_MEM_FENCE";
  if (finding.other && finding.other->line != finding.site.line) {
    return fmt::format("Nothing orders the two accesses. Put `barrier({})` between them.", fence);
  }
  return fmt::format(
      "Use atomics, give each work-item its own element, or order the steps with `barrier({})`.", fence);
}

}  // namespace

std::string hint_for(const Finding& finding, const CheckedLaunch& checked) {
  switch (finding.defect) {
    case Defect::kOutOfBounds:
      return finding.array_access ? bounds_hint(finding, *finding.array_access, checked) : "";
    case Defect::kMisaligned:
      return "GPUs fault on this, and most CPUs do not. vloadN and vstoreN need only the alignment of one "
             "element.";
    case Defect::kBarrierDivergence:
      return "Every work-item of a group must reach the same barriers. Look for an early return, or a branch "
             "or "
             "loop that depends on the work-item.";
    case Defect::kAsyncCopy:
      return "Every work-item of a group must start the copy with the same arguments, and wait for it.";
    case Defect::kRace:
      return race_hint(finding);
    default:
      return {};
  }
}

}  // namespace bulkhead::diagnosis
