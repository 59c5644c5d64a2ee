#include "client/inspection/finding_reporter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "client/inspection/capture.h"
#include "client/inspection/launch_facts.h"
#include "client/inspection/overflow.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/runtime/rerun.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "protocol/checks/findings.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {
namespace {

constexpr const char* kOnlyOnce = "the program goes on; this place is reported only once";

std::string subject_of(const report::Finding& finding) {
  if (finding.defect == report::Defect::kRace) return "race " + checks::racing_memory(finding);
  const report::Place& place = finding.one.place;
  return fmt::format("{} {} {}:{}:{}", name(finding.defect), finding.one.access, place.file, place.line,
                     place.column);
}

// Of the accesses that one test of the edge would stop, only the first is left, or else the first write.
std::vector<report::Finding> one_for_each_guard(std::vector<report::Finding> findings,
                                                const report::LaunchFacts& launch) {
  std::map<std::string, std::size_t> positions;
  std::vector<report::Finding> left;
  for (report::Finding& finding : findings) {
    const std::string guard = checks::guard_hint(finding, launch);
    const auto [known, is_new] = positions.try_emplace(guard, left.size());
    if (guard.empty() || is_new) {
      left.push_back(std::move(finding));
    } else if (report::Finding& kept = left[known->second]; !kept.one.is_write() && finding.one.is_write()) {
      kept = std::move(finding);
    }
  }
  return left;
}

std::string outcome_of(const report::Finding& finding) {
  if (finding.defect == report::Defect::kBarrierDivergence)
    return std::string("those that reached it went on without the others, and ") + kOnlyOnce;
  if (finding.defect > report::Defect::kMisaligned) return kOnlyOnce;
  return std::string(finding.one.is_write() ? "the write was dropped, and " : "the read gave zero, and ") +
         kOnlyOnce;
}

}  // namespace

void FindingReporter::launching(const model::CommandDesc& desc) {
  if (runtime_.checks().init) writers_.note_launch(desc, parameters_.of(*desc.kernel));
  supervisor::Connection& connection = runtime_.connection();
  const state::Id build = desc.kernel->executable().id();
  const bool is_afresh = fresh_starts_ != report::fresh_starts();
  const bool has_moved = generation_ != runtime_.binding().generation();
  fresh_starts_ = report::fresh_starts();
  generation_ = runtime_.binding().generation();
  if (is_afresh) writers_.forget_reports();
  if (is_afresh || has_moved || build > newest_build_) connection.post(wire::LookAgain{fresh_starts_});
  newest_build_ = std::max(newest_build_, build);
}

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
  if (blamed->must_be_undone) {
    supervisor::Connection& connection = *runtime_.binding().connection();
    const supervisor::Fault fault{.cause = supervisor::cause::kOverran,
                                  .detail = blamed->report.what,
                                  .guilty = blamed->launch->last_ticket()};
    connection.fail(fault);
    // The launch must not be seen to end.
    connection.completions().clear();
    throw supervisor::WorkerFailed(fault);
  }
  if (blamed->launch != nullptr) attach_capsule(*blamed->launch, blamed->report);
  runtime_.report(std::move(blamed->report));
}

// Writes that go astray leave bytes unwritten.
bool FindingReporter::follows_from_report(const report::Finding& finding, const model::Command& launch,
                                          const wire::AccessesFailed& failed) const {
  const auto parameter = std::ranges::find(failed.parameters, finding.one.argument, &wire::Parameter::name);
  if (finding.defect != report::Defect::kUninitialized || parameter == failed.parameters.end()) return false;
  const auto& arguments = std::get<state::Launch>(launch.desc().operation).arguments;
  return writers_.has_stray_writes(arguments.at(parameter - failed.parameters.begin()).object);
}

void FindingReporter::handle(const wire::AccessesFailed& failed) {
  const model::Command* launch = launch_with(failed.launch);
  if (launch == nullptr) return;
  const model::KernelEntry& kernel = *launch->desc().kernel;
  const report::LaunchFacts facts = LaunchRecord(launch->desc()).describe(failed.parameters);
  std::vector<report::Finding> findings = one_for_each_guard(failed.accesses, facts);
  // A wrong type has had its report. One finding is enough to show the harm that it does.
  const std::string mismatch = types_.mismatch_in(kernel);
  if (!mismatch.empty() && findings.size() > 1)
    findings = {*std::ranges::min_element(findings, {}, &report::Finding::defect)};
  for (const report::Finding& finding : findings) {
    if (follows_from_report(finding, *launch, failed)) continue;
    const report::Kind kind = report::kind_of(finding);
    report::Report report{
        .kind = kind,
        .what = report::describe(finding),
        .outcome = outcome_of(finding),
        .kernel = kernel.name(),
        .stack = launch->desc().stack.frames(),
        .finding = finding,
        .hint = mismatch.empty() ? checks::hint_for(finding, facts) : "Mend this first: " + mismatch + '.',
        .launch = facts};
    const bool is_stray =
        finding.one.is_write() && finding.memory == "global" &&
        (finding.defect == report::Defect::kOutOfBounds || finding.defect == report::Defect::kRace);
    if ((is_stray || !mismatch.empty()) && !report::is_suppressed(report))
      writers_.note_stray_writes(kernel.id());
    if (!is_news_of(kernel, subject_of(finding))) continue;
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
  const model::Memory& buffer = *desc.reads.front();
  PendingRead& pending = pending_reads_.emplace_back(PendingRead{
      unwritten.read,
      buffer.id(),
      {.stack = desc.stack},
      {.kind = report::Kind::kUninitialized,
       .what = fmt::format("{} reads {} that nothing has written, from offset {} of a buffer of {}",
                           desc.call, report::counted(unwritten.size, "byte"), unwritten.start,
                           report::counted(buffer.size(), "byte")),
       .outcome = kOnlyOnce,
       .call = desc.call}});
  const auto writer = writers_.latest_of(buffer.id());
  if (!writer) return;
  pending.occasion.build = static_cast<std::uint64_t>(writer->build);
  pending.report.what += fmt::format(", which kernel '{}' was the last to write", writer->kernel);
  const report::LaunchFacts& facts =
      pending.report.launch.emplace(writer->record.describe(*writer->parameters));
  const std::vector<state::Argument>& arguments = writer->record.arguments();
  const std::uint64_t element =
      writer->parameters
          ->at(std::ranges::find(arguments, buffer.id(), &state::Argument::object) - arguments.begin())
          .element_size;
  if (element != 0)
    pending.report.hint = checks::unwritten_hint(unwritten.start / element, buffer.size() / element, facts);
}

void FindingReporter::report_unwritten_reads() {
  for (PendingRead& read : std::exchange(pending_reads_, {})) {
    if (runtime_.scheduler().graph().command_with(read.ticket) != nullptr) {
      pending_reads_.push_back(std::move(read));
    } else if (!writers_.has_stray_writes(read.buffer) && report::is_news("unwritten", read.occasion)) {
      read.report.stack = read.occasion.stack.frames();
      runtime_.report(std::move(read.report));
    }
  }
}

void FindingReporter::handle(const wire::Accepted& accepted) {
  const model::Command* launch = launch_with(accepted.launch);
  if (launch == nullptr) return;
  report::Report saved{
      .what = fmt::format("launch {} of kernel '{}'", launch->desc().number, launch->desc().kernel->name())};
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
