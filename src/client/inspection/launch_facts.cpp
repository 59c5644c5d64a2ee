#include "client/inspection/launch_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/hash.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {
namespace {

report::LaunchFacts::Argument describe_argument(const state::Argument& argument,
                                                const wire::Parameter& parameter,
                                                std::optional<std::uint64_t> size) {
  using Form = state::Argument::Form;
  report::LaunchFacts::Argument shown{parameter.name, parameter.type};
  if (argument.form == Form::kBytes) shown.value = checks::value_text(parameter.type, argument.bytes);
  if (argument.form == Form::kSvm) shown.value = fmt::format("SVM at {:#x}", argument.number);
  if (argument.form == Form::kSampler) shown.value = "a sampler";
  if (argument.form == Form::kQueue) shown.value = "a queue";
  if (argument.form == Form::kNoValue && (parameter.is_local || parameter.name.empty()))
    shown.size = argument.number;
  if (argument.form == Form::kMemory) shown.size = size;
  if (shown.value.empty() && !shown.size) shown.value = "null";
  return shown;
}

}  // namespace

LaunchRecord::LaunchRecord(const model::CommandDesc& desc)
    : launch_(std::get<state::Launch>(desc.operation)) {
  desc.for_each_memory(
      [this](const model::Memory& memory) { sizes_.emplace_back(memory.id(), memory.size()); });
}

LaunchRecord::LaunchRecord(state::Launch launch, const state::Context& context) : launch_(std::move(launch)) {
  for (const state::Argument& argument : launch_.arguments) {
    if (const state::Object* memory = context.find(argument.object))
      sizes_.emplace_back(argument.object, memory->shape.bytes());
  }
}

report::LaunchFacts LaunchRecord::describe(const std::vector<wire::Parameter>& parameters) const {
  report::LaunchFacts facts{launch_.range(launch_.global), launch_.range(launch_.local),
                            launch_.range(launch_.offset)};
  for (std::size_t index = 0; index < launch_.arguments.size(); ++index) {
    const state::Argument& argument = launch_.arguments[index];
    const auto memory =
        std::ranges::find(sizes_, argument.object, &std::pair<state::Id, std::uint64_t>::first);
    facts.arguments.push_back(
        describe_argument(argument, index < parameters.size() ? parameters[index] : wire::Parameter(),
                          memory != sizes_.end() ? std::optional(memory->second) : std::nullopt));
  }
  return facts;
}

bool is_news_of(const model::KernelEntry& kernel, const std::string& bug) {
  const model::Executable& program = kernel.executable();
  return report::is_news(fmt::format("{} {} {}", program.source_hash(), kernel.name(), bug),
                         {static_cast<std::uint64_t>(program.id())});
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
