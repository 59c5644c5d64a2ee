#include "client/inspection/fault_trace.h"

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/state/fields.h"
#include "client/inspection/launch_facts.h"
#include "client/model/objects/executable.h"
#include "client/model/runtime/rerun.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {
namespace {

// The further an access lies from its object, the likelier it is to have been the one that crashed.
std::uint64_t distance_of(const report::Finding& access) {
  if (access.defect == report::Defect::kMisaligned) return 4096;
  if (access.object_size == 0) return UINT64_MAX;
  const auto index = static_cast<std::uint64_t>(access.index.value_or(0));
  return (access.index.value_or(0) < 0 ? 0 - index : index - access.length()) * access.element_size;
}

bool is_shared(const supervisor::Connection& connection) { return connection.worker().tenants().count() > 1; }

void run_with_checks(model::Runtime& runtime, const model::Command& guilty, model::Rerun& rerun,
                     std::optional<wire::SourceFacts>& source, report::Report& report) {
  // The launch may fault again, and other contexts must not pay for that.
  if (is_shared(*runtime.binding().connection())) return;
  rerun.run_to(guilty);
  supervisor::Connection& scratch = rerun.connection();
  if (is_shared(scratch)) return;
  source = examine(scratch, *guilty.desc().kernel, guilty.desc().kernel->id());
  if (!source->unchecked_because.empty()) return;
  scratch.findings().clear();
  rerun.run_alone(guilty);
  for (const report::Finding& access : take_bad_accesses(scratch)) {
    const auto harm = [](const report::Finding& each) {
      return std::pair(distance_of(each), each.one.is_write());
    };
    if (!report.finding || harm(access) > harm(*report.finding)) report.finding = access;
  }
}

}  // namespace

void trace_fault(model::Runtime& runtime, const model::Command& guilty, model::Rerun& rerun,
                 report::Report& report) {
  const report::Span span("bulkhead", "trace a fault");
  std::optional<wire::SourceFacts> source;
  try {
    if (report.kind != report::Kind::kTimeout) run_with_checks(runtime, guilty, rerun, source, report);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the report only has no line.
  }
  rerun.recycle();
  try {
    if (!source)
      runtime.with_scratch_connection([&](supervisor::Connection& scratch) {
        source = examine(scratch, *guilty.desc().kernel, state::Id::kNone);
      });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the arguments only have no names.
  }
  const wire::SourceFacts facts = source.value_or(wire::SourceFacts());
  report.launch = LaunchRecord(guilty.desc()).describe(facts.parameters);
  if (report.finding) {
    report.hint = checks::hint_for(*report.finding, *report.launch);
  } else if (report.kind == report::Kind::kFault) {
    report.hint = checks::private_memory_hint(facts.private_bytes, *report.launch);
  }
}

}  // namespace bulkhead::inspection
