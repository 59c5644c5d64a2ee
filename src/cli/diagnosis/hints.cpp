#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <algorithm>
#include "base/report/bad_access.h"
#include "base/state/launch.h"
#include "cli/diagnosis/finding.h"
#include "cli/diagnosis/interpret.h"
#include "cli/diagnosis/text.h"
#include "protocol/checks/hints.h"

namespace bulkhead::diagnosis {
namespace {

std::string access_hint(const Finding& finding, const CheckedLaunch& checked) {
  const ArrayAccess array = finding.array_access.value_or(ArrayAccess());
  const std::uint64_t element = std::max<std::uint64_t>(array.element_size, 1);
  const state::Launch& given = checked.capsule.launch.value();
  report::LaunchFacts launch{given.range(given.global), checked.local};
  for (std::size_t index = 0; index < checked.parameters.size(); ++index) {
    const std::string& bytes = given.arguments.at(index).bytes;
    const auto& [name, type] = checked.parameters[index];
    launch.arguments.push_back({name, type, bytes.empty() ? "" : checks::value_text(type, bytes)});
  }
  using Kind = report::BadAccess::Defect;
  return checks::hint_for(
      {.defect = finding.defect == Defect::kMisaligned ? Kind::kMisaligned : Kind::kOutOfBounds,
       .memory = finding.space,
       .object = finding.argument,
       .index = array.index,
       .object_size = array.length * element + array.spare_bytes,
       .element_size = element,
       .work_item = finding.site.work_item},
      launch);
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
    case Defect::kMisaligned:
      return access_hint(finding, checked);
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
