#include "client/inspection/launch_facts.h"

#include <fmt/format.h>

#include <chrono>
#include <cstddef>
#include <utility>
#include <variant>
#include <vector>

#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {
namespace {

report::LaunchFacts::Argument describe_argument(const state::Argument& argument,
                                                const wire::Parameter& parameter,
                                                const model::Command& launch) {
  using Form = state::Argument::Form;
  report::LaunchFacts::Argument shown{parameter.name, parameter.type};
  if (argument.form == Form::kBytes) shown.value = checks::value_text(parameter.type, argument.bytes);
  if (argument.form == Form::kSvm) shown.value = fmt::format("SVM at {:#x}", argument.number);
  if (argument.form == Form::kSampler) shown.value = "a sampler";
  if (argument.form == Form::kQueue) shown.value = "a queue";
  if (argument.form == Form::kNoValue && (parameter.is_local || parameter.name.empty()))
    shown.size = argument.number;
  launch.desc().for_each_memory([&](const model::Memory& memory) {
    if (argument.form == Form::kMemory && memory.id() == argument.object) shown.size = memory.size();
  });
  if (shown.value.empty() && !shown.size) shown.value = "null";
  return shown;
}

}  // namespace

report::LaunchFacts describe_launch(const model::Command& command,
                                    const std::vector<wire::Parameter>& parameters) {
  const auto& launch = std::get<state::Launch>(command.desc().operation);
  report::LaunchFacts facts{launch.range(launch.global), launch.range(launch.local),
                            launch.range(launch.offset)};
  for (std::size_t index = 0; index < launch.arguments.size(); ++index)
    facts.arguments.push_back(describe_argument(
        launch.arguments[index], index < parameters.size() ? parameters[index] : wire::Parameter(), command));
  return facts;
}

wire::SourceFacts examine(supervisor::Connection& connection, const model::KernelEntry& kernel,
                          state::Id with_checks) {
  constexpr std::chrono::seconds kTimeForCheckedBuild{30};
  return supervisor::value_of<wire::SourceFacts>(connection.call(
      wire::ExamineKernel{kernel.executable().recipe(), kernel.name(), with_checks}, kTimeForCheckedBuild));
}

std::vector<report::Finding> take_bad_accesses(supervisor::Connection& connection) {
  std::vector<report::Finding> accesses;
  for (const wire::Finding& finding : std::exchange(connection.findings(), {})) {
    if (const auto* failed = std::get_if<wire::AccessesFailed>(&finding))
      accesses.insert(accesses.end(), failed->accesses.begin(), failed->accesses.end());
  }
  std::erase_if(accesses, [](const report::Finding& access) {
    return report::kind_of(access) != report::Kind::kBadAccess;
  });
  return accesses;
}

}  // namespace bulkhead::inspection
