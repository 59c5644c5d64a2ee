#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <vector>

#include "base/report/finding.h"
#include "base/state/launch.h"
#include "cli/diagnosis/interpret.h"
#include "protocol/checks/hints.h"

namespace bulkhead::diagnosis {
namespace {

using report::Defect;
using report::Finding;

report::LaunchFacts facts_of(const CheckedLaunch& checked) {
  const state::Launch& given = checked.capsule.launch.value();
  report::LaunchFacts launch{given.range(given.global), checked.local, given.range(given.offset)};
  for (std::size_t index = 0; index < checked.parameters.size(); ++index) {
    const std::string& bytes = given.arguments.at(index).bytes;
    const auto& [name, type] = checked.parameters[index];
    launch.arguments.push_back({name, type, bytes.empty() ? "" : checks::value_text(type, bytes)});
  }
  return launch;
}

std::string race_hint(const Finding& finding) {
  if (finding.other && finding.other->work_group != finding.one.work_group) {
    return "They are in different work-groups, which no barrier orders. Use atomics, or a second launch.";
  }
  const char* const fence = finding.memory == "local" ? "CLK_LOCAL_MEM_FENCE" : "CLK_GLOBAL_MEM_FENCE";
  if (finding.other && finding.other->place.line != finding.one.place.line) {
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
      return checks::hint_for(finding, facts_of(checked));
    case Defect::kBarrierDivergence:
      return "Every work-item of a group must reach the same barriers. Look for an early return, or a branch "
             "or loop that depends on the work-item.";
    case Defect::kAsyncCopy:
      return "Every work-item of a group must start the copy with the same arguments, and wait for it.";
    case Defect::kRace:
      return race_hint(finding);
    case Defect::kUninitialized:
      return "Local and private memory start unset. Look for an element or a branch that nothing fills.";
    default:
      return {};
  }
}

}  // namespace bulkhead::diagnosis
