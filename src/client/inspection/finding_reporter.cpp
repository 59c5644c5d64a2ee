#include "client/inspection/finding_reporter.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "capsule/capsule.h"
#include "client/inspection/capture.h"
#include "client/inspection/launch_facts.h"
#include "client/inspection/overflow.h"
#include "client/model/runtime/rerun.h"
#include "client/model/scheduling/command.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {
namespace {

constexpr const char* kOnlyOnce = "the program goes on; this place is reported only once";

std::string key_of(const report::Place& place) {
  return fmt::format("{}:{}:{} {}", place.file, place.line, place.column, place.source);
}

// Two accesses race whichever comes first.
std::string subject_of(const report::Finding& finding) {
  const std::string one = key_of(finding.one.place);
  if (finding.defect != report::Defect::kRace)
    return fmt::format("{} {} {}", name(finding.defect), finding.one.access, one);
  const std::string other = key_of(finding.other.value_or(finding.one).place);
  return "race " + std::min(one, other) + std::max(one, other);
}

std::string outcome_of(const report::Finding& finding) {
  if (finding.defect == report::Defect::kBarrierDivergence)
    return std::string("those that reached it went on without the others, and ") + kOnlyOnce;
  if (finding.defect > report::Defect::kMisaligned) return kOnlyOnce;
  return std::string(finding.one.is_write() ? "the write was dropped, and " : "the read gave zero, and ") +
         kOnlyOnce;
}

}  // namespace

void FindingReporter::report(const wire::Finding& finding) {
  std::visit([this](const auto& each) { this->handle(each); }, finding);
}

const model::Command* FindingReporter::launch_with(wire::Ticket ticket) const {
  const model::Command* command = runtime_.scheduler().graph().command_with(ticket);
  return command != nullptr && command->desc().kernel ? command : nullptr;
}

void FindingReporter::capture(const model::Command& launch, capsule::Reason reason, report::Report& report) {
  model::Rerun rerun(runtime_);
  capture_launch(runtime_, launch, rerun, reason, report);
  rerun.recycle();
}

void FindingReporter::attach_capsule(const model::Command& launch, report::Report& report) {
  if (report::is_suppressed(report)) return;
  if (std::exchange(captured_, launch.id()) != launch.id()) {
    capture(launch, reason_for(report.kind), report);
    capsule_ = report.capsule;
  }
  report.capsule = capsule_;
}

void FindingReporter::handle(const wire::Overflowed& overflowed) {
  if (!overflowed.candidates.empty()) {
    for (wire::Overflowed& each : overflows_behind(runtime_, overflowed)) {
      each.candidates.clear();
      handle(each);
    }
    return;
  }
  std::optional<BlamedOverflow> blamed = blame_overflow(runtime_, overflowed);
  if (!blamed) return;
  if (blamed->launch != nullptr) attach_capsule(*blamed->launch, blamed->report);
  runtime_.report(std::move(blamed->report));
}

void FindingReporter::handle(const wire::AccessesFailed& failed) {
  const model::Command* launch = launch_with(failed.launch);
  if (launch == nullptr) return;
  for (const report::Finding& finding : failed.accesses) {
    if (!report::is_first_time(subject_of(finding))) continue;
    const report::Kind kind = report::kind_of(finding);
    report::Report report{.kind = kind,
                          .what = report::describe(finding),
                          .outcome = outcome_of(finding),
                          .kernel = launch->desc().kernel->name(),
                          .stack = launch->desc().stack.frames(),
                          .finding = finding,
                          .launch = describe_launch(*launch, failed.parameters)};
    report.hint = checks::hint_for(finding, *report.launch);
    // A capsule has a value for every byte of a buffer, so it could not show an unwritten one.
    if (kind != report::Kind::kUninitialized || finding.memory == "local" || finding.memory == "private")
      attach_capsule(*launch, report);
    runtime_.report(std::move(report));
  }
}

void FindingReporter::handle(const wire::UnwrittenRead& unwritten) {
  const model::Command* read = runtime_.scheduler().graph().command_with(unwritten.read);
  if (read == nullptr || read->desc().reads.empty()) return;
  const model::CommandDesc& desc = read->desc();
  if (!report::is_first_time("unwritten", desc.stack)) return;
  runtime_.report(
      {.kind = report::Kind::kUninitialized,
       .what = fmt::format("{} reads {} that nothing has written, from offset {} of a buffer of {}",
                           desc.call, report::counted(unwritten.size, "byte"), unwritten.start,
                           report::counted(desc.reads.front()->size(), "byte")),
       .outcome = kOnlyOnce,
       .call = desc.call,
       .stack = desc.stack.frames()});
}

void FindingReporter::handle(const wire::Accepted& accepted) {
  const model::Command* launch = launch_with(accepted.launch);
  if (launch == nullptr) return;
  report::Report saved{.what = fmt::format("launch {} of kernel '{}'", launch->desc().announced_as,
                                           launch->desc().kernel->name())};
  // After a recovery, the next worker announces it again.
  if (!report::is_first_time(saved.what)) return;
  capture(*launch, capsule::Reason::kNoFault, saved);
  if (saved.capsule.empty())
    return report::say(saved.what + ": " +
                       (saved.advice.empty() ? "--no-capsules forbids its capsule" : saved.advice));
  captured_ = launch->id();
  capsule_ = saved.capsule;
  report::say("saved " + saved.what + (saved.advice.empty() ? "" : "; " + saved.advice),
              "  next: bulkhead explain " + report::escaped(report::shell_quoted(saved.capsule)) + '\n');
}

}  // namespace bulkhead::inspection
