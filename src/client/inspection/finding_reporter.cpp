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

// One NaN leads to the next, so only a launch's first counts.
std::vector<report::Finding> without_later_nans(std::vector<report::Finding> accesses) {
  std::ranges::stable_sort(accesses, {}, [](const report::Finding& access) {
    return report::kind_of(access) == report::Kind::kNan ? access.one.place.line + 1 : 0;
  });
  const auto first = std::ranges::find(accesses, report::Kind::kNan, report::kind_of);
  if (first != accesses.end()) accesses.erase(first + 1, accesses.end());
  return accesses;
}

std::string describe_race(const report::Finding& conflict) {
  const report::Finding::Side& one = conflict.one;
  const report::Finding::Side other = conflict.other.value_or(one);
  if (conflict.defect != report::Defect::kRace)
    return fmt::format("work-item {} reaches a barrier that work-item {}, in the same group, does not",
                       report::coordinates(one.work_item), report::coordinates(other.work_item));
  const std::string element =
      conflict.index ? fmt::format("index {} of '{}' in ", *conflict.index, one.argument) : "";
  return fmt::format(
      "work-item {} {}s {}{} memory (line {}), and work-item {} writes it (line {}){}",
      report::coordinates(one.work_item), one.access, element, conflict.memory, one.place.line,
      report::coordinates(other.work_item), other.place.line,
      one.work_group == other.work_group ? ", with no barrier between" : " from another work-group");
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
  for (const report::Finding& access : without_later_nans(failed.accesses)) {
    const report::Kind kind = report::kind_of(access);
    if (!report::is_first_time(
            fmt::format("{} {} {}", report::name(kind), access.one.is_write(), key_of(access.one.place))))
      continue;
    report::Report report{.kind = kind,
                          .what = report::describe(access),
                          .outcome = kOnlyOnce,
                          .kernel = launch->desc().kernel->name(),
                          .stack = launch->desc().stack.frames(),
                          .finding = access,
                          .launch = describe_launch(*launch, failed.parameters)};
    if (kind == report::Kind::kBadAccess) {
      report.outcome.insert(
          0, access.one.is_write() ? "the write was dropped, and " : "the read gave zero, and ");
      report.hint = checks::hint_for(access, *report.launch);
    }
    // A capsule has a value for every byte, so it could not show an unwritten one.
    if (kind != report::Kind::kUninitialized) attach_capsule(*launch, report);
    runtime_.report(std::move(report));
  }
}

void FindingReporter::handle(const wire::RacesFound& races) {
  const model::Command* launch = launch_with(races.launch);
  if (launch == nullptr) return;
  for (const report::Finding& conflict : races.conflicts) {
    const std::string one = key_of(conflict.one.place);
    const std::string other = conflict.other ? key_of(conflict.other->place) : "";
    if (!report::is_first_time(std::string(name(conflict.defect)) + std::min(one, other) +
                               std::max(one, other)))
      continue;
    report::Report report{.kind = report::Kind::kRace,
                          .what = describe_race(conflict),
                          .outcome = kOnlyOnce,
                          .kernel = launch->desc().kernel->name(),
                          .stack = launch->desc().stack.frames(),
                          .finding = conflict,
                          .launch = describe_launch(*launch, races.parameters)};
    if (conflict.lacks_fence)
      report.hint = fmt::format(
          "A barrier lies between them, but without CLK_{}_MEM_FENCE it does not order this memory.",
          conflict.memory == "local" ? "LOCAL" : "GLOBAL");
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
