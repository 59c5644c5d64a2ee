#include "recovery/bad_accesses.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "checks/hints.h"
#include "model/objects/executable.h"
#include "model/objects/memory.h"
#include "model/replay/replayer.h"
#include "model/scheduling/command.h"
#include "os/mutex.h"
#include "os/thread.h"
#include "recovery/capture.h"
#include "recovery/journal.h"
#include "recovery/scratch_replay.h"
#include "report/bad_access.h"
#include "report/report.h"
#include "report/trace.h"
#include "state/fields.h"
#include "state/launch.h"
#include "supervisor/connection.h"
#include "wire/notices.h"
#include "wire/requests.h"

namespace bulkhead::recovery {
namespace {

constexpr std::chrono::seconds kTimeForCheckedBuild{30};
// A read that gives zero may keep a loop from ending.
constexpr std::chrono::seconds kTimeForCheckedLaunch{15};

class ReportedPlaces {
 public:
  bool is_new(const report::BadAccess& access) {
    const os::MutexLock lock(mutex_);
    return seen_.emplace(access.file, access.line, access.column, access.source, access.is_write).second;
  }

 private:
  os::Mutex mutex_;
  std::set<std::tuple<std::string, std::uint64_t, std::uint64_t, std::string, bool>> seen_ GUARDED_BY(mutex_);
};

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

// `parameters` is empty if the source is not known.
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

// The further an access lies from its object, the likelier it is to have been the one that crashed.
std::uint64_t distance_of(const report::BadAccess& access) {
  if (access.defect == report::BadAccess::Defect::kMisaligned) return 4096;
  if (access.object_size == 0) return UINT64_MAX;
  const auto index = static_cast<std::uint64_t>(access.index);
  return (access.index < 0 ? 0 - index : index - access.length()) * access.element_size;
}

wire::SourceFacts examine(supervisor::Connection& connection, const model::KernelEntry& kernel,
                          state::Id with_checks) {
  return supervisor::value_of<wire::SourceFacts>(connection.call(
      wire::ExamineKernel{kernel.executable().recipe(), kernel.name(), with_checks}, kTimeForCheckedBuild));
}

void run_with_checks(model::Runtime& runtime, const model::Command& guilty, const ReplaySource& replay,
                     std::optional<wire::SourceFacts>& source, report::Report& report) {
  const bool was_shared = runtime.binding().connection()->worker().tenants().count() > 1;
  std::shared_ptr<supervisor::Connection> connection = replay();
  // The launch may fault again, and other contexts must not pay for that.
  if (was_shared || connection->worker().tenants().count() > 1)
    return runtime.lifecycle().recycle(std::move(connection));
  model::Replayer replayer(*connection, kTimeForCheckedLaunch);
  play_until(guilty, runtime, replayer);
  replayer.wait();
  source = examine(*connection, *guilty.desc().kernel, guilty.desc().kernel->id());
  connection->clear_findings();
  connection->redirect_output([](const wire::Printed& /*repeated*/) {});
  if (source->unchecked_because.empty()) replayer.play(guilty.as_step().value());
  replayer.finish();
  for (const wire::AccessesFailed& failed : connection->failed_accesses()) {
    for (const report::BadAccess& access : failed.accesses) {
      if (!report.bad_access || distance_of(access) > distance_of(*report.bad_access))
        report.bad_access = access;
    }
  }
  runtime.lifecycle().recycle(std::move(connection));
}

}  // namespace

void report_bad_accesses(model::Runtime& runtime, const Journal& journal,
                         const wire::AccessesFailed& failed) {
  const model::Command* launch = runtime.scheduler().graph().command_with(failed.launch);
  if (launch == nullptr || !launch->desc().kernel) return;
  report::Report report{.kind = report::Kind::kBadAccess,
                        .kernel = launch->desc().kernel->name(),
                        .stack = launch->desc().stack.frames(),
                        .launch = describe_launch(*launch, failed.parameters)};
  bool is_captured = false;
  for (const report::BadAccess& access : failed.accesses) {
    if (!os::per_process<ReportedPlaces>().is_new(access)) continue;
    report.what = report::describe(access);
    report.outcome = std::string(access.is_write ? "the write was dropped" : "the read gave zero") +
                     ", and the program goes on; this place is reported only once";
    report.bad_access = access;
    report.hint = checks::hint_for(access, *report.launch);
    if (!std::exchange(is_captured, true))
      capture_launch(
          runtime, [&]() -> const model::Command& { return *launch; },
          [&] { return replay_beside(runtime, journal); }, report);
    runtime.report(report);
  }
}

void trace_fault(model::Runtime& runtime, const model::Command& guilty, const ReplaySource& replay,
                 report::Report& report) {
  const report::Span span("bulkhead", "trace a fault");
  std::optional<wire::SourceFacts> source;
  try {
    if (report.kind == report::Kind::kFault) run_with_checks(runtime, guilty, replay, source, report);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the report only has no line.
  }
  try {
    if (!source)
      runtime.with_scratch_connection([&](supervisor::Connection& scratch) {
        source = examine(scratch, *guilty.desc().kernel, state::Id::kNone);
      });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the arguments only have no names.
  }
  const wire::SourceFacts facts = source.value_or(wire::SourceFacts());
  report.launch = describe_launch(guilty, facts.parameters);
  if (report.bad_access) {
    report.hint = checks::hint_for(*report.bad_access, *report.launch);
  } else if (report.kind == report::Kind::kFault) {
    report.hint = checks::private_memory_hint(facts.private_bytes, *report.launch);
  }
}

}  // namespace bulkhead::recovery
