#include "client/recovery/fault_trace.h"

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

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/bad_access.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/replayer.h"
#include "client/model/scheduling/command.h"
#include "client/recovery/capture.h"
#include "client/recovery/journal.h"
#include "client/recovery/launch_facts.h"
#include "client/recovery/scratch_replay.h"
#include "client/supervisor/connection.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::recovery {
namespace {

// The further an access lies from its object, the likelier it is to have been the one that crashed.
std::uint64_t distance_of(const report::BadAccess& access) {
  if (access.defect == report::BadAccess::Defect::kMisaligned) return 4096;
  if (access.object_size == 0) return UINT64_MAX;
  const auto index = static_cast<std::uint64_t>(access.index);
  return (access.index < 0 ? 0 - index : index - access.length()) * access.element_size;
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
  connection->findings().clear();
  connection->redirect_output([](const wire::Printed& /*repeated*/) {});
  if (source->unchecked_because.empty()) replayer.play(guilty.as_step().value());
  replayer.finish();
  for (const report::BadAccess& access : take_bad_accesses(*connection)) {
    if (!report.bad_access || distance_of(access) > distance_of(*report.bad_access))
      report.bad_access = access;
  }
  runtime.lifecycle().recycle(std::move(connection));
}

}  // namespace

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
