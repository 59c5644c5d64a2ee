#include "client/recovery/launch_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/report/bad_access.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {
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
  const auto range = [&](const std::optional<state::Size3>& sizes) {
    return sizes
               ? std::vector<std::uint64_t>(sizes->begin(), sizes->begin() + std::min(launch.dimensions, 3U))
               : std::vector<std::uint64_t>();
  };
  report::LaunchFacts facts{range(launch.global), range(launch.local), range(launch.offset)};
  for (std::size_t index = 0; index < launch.arguments.size(); ++index)
    facts.arguments.push_back(describe_argument(
        launch.arguments[index], index < parameters.size() ? parameters[index] : wire::Parameter(), command));
  return facts;
}

}  // namespace bulkhead::recovery
