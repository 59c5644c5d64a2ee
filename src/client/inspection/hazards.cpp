#include "client/inspection/hazards.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/state/records.h"
#include "client/inspection/access_history.h"
#include "client/inspection/footprint.h"
#include "client/inspection/write_sources.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {
namespace {

using Side = report::Finding::Side;

constexpr const char* kHazardOutcome = "the program goes on; this is reported only once";

bool conflict(const Reach& one, const Reach& other) {
  const auto is_atomic = [](const Reach& reach) { return reach.use != nullptr && reach.use->is_atomic; };
  return (one.is_write || other.is_write) && !(is_atomic(one) && is_atomic(other)) &&
         one.range.overlaps(other.range);
}

Side side_of(const Touch& touch, const Reach& reach, const std::vector<wire::Parameter>& parameters) {
  Side side{.access = reach.is_write ? "write" : "read", .call = touch.command->call};
  if (touch.command->launch) side.kernel = std::get<state::KernelRecord>(*touch.command->launch->kernel).name;
  if (const std::optional<cl_uint> index = touch.access().argument)
    side.argument = reach.use != nullptr ? parameters[*index].name : std::to_string(*index);
  if (reach.use != nullptr) side.place = reach.use->place;
  return side;
}

// "kernel 'consume' (argument 'field', line 6) reads".
std::string clause_for(const Side& side) {
  if (side.kernel.empty()) return fmt::format("{} {}s", side.call, side.access);
  if (side.place.line == 0)
    return fmt::format("kernel '{}' (argument {}) {}", side.kernel, side.argument,
                       side.access == "write" ? "writes" : "uses");
  return fmt::format("kernel '{}' (argument '{}', line {}) {}s", side.kernel, side.argument, side.place.line,
                     side.access);
}

std::uint64_t build_of(const Footprint& command) {
  if (!command.launch) return 0;
  return static_cast<std::uint64_t>(std::get<state::ProgramRecord>(*command.launch->program).recipe.id);
}

std::optional<report::Report> report_of(const AccessHistory::Suspect& suspect, const Side& one,
                                        const Side& other) {
  const Footprint& later = *suspect.later.command;
  const Footprint& earlier = *suspect.earlier.command;
  // In a loop, each of two commands is in turn the later.
  const auto [first, second] = std::minmax(later.stack, earlier.stack);
  if (!report::is_news(
          fmt::format("hazard {} {}", std::min(one.kernel, other.kernel), std::max(one.kernel, other.kernel)),
          {std::max(build_of(later), build_of(earlier)), first, second}))
    return std::nullopt;
  const bool is_host_memory = suspect.later.access().space == Footprint::kHostSpace;
  report::Report report{
      .kind = report::Kind::kHazard,
      .outcome = kHazardOutcome,
      .kernel = one.kernel,
      .call = one.kernel.empty() ? one.call : "",
      .stack = later.stack.frames(),
      .finding = report::Finding{suspect.is_mapped ? report::Defect::kMapped : report::Defect::kUnordered,
                                 one, other, is_host_memory ? "host" : "global"},
      .other_stack = earlier.stack.frames()};
  if (suspect.is_mapped) {
    report.what = fmt::format("{} memory that is mapped for {}", clause_for(one),
                              other.access == "write" ? "writing" : "reading");
    report.advice = "unmap it first, and map it again afterwards";
  } else {
    report.what = fmt::format(
        "{} {} that {} {}, and {}", clause_for(one), is_host_memory ? "host memory" : "memory",
        clause_for(other),
        later.queue == earlier.queue ? "on the same out-of-order queue" : "on another queue",
        suspect.is_polled
            ? "only a query of an event's status lies between them, which OpenCL does not count as a wait"
            : "nothing orders them");
    report.advice =
        suspect.is_polled
            ? "call clWaitForEvents once the status is CL_COMPLETE, or put the event in the wait list"
            : "put the event of one in the other's wait list, or wait for it on the host";
  }
  return report;
}

}  // namespace

std::optional<report::Report> new_hazard(const AccessHistory::Suspect& suspect,
                                         const std::vector<wire::Parameter>& later,
                                         const std::vector<wire::Parameter>& earlier) {
  const std::vector<Reach> others = reaches_of(suspect.earlier, earlier);
  for (const Reach& one : reaches_of(suspect.later, later)) {
    for (const Reach& other : others) {
      if (conflict(one, other))
        return report_of(suspect, side_of(suspect.later, one, later),
                         side_of(suspect.earlier, other, earlier));
    }
  }
  return std::nullopt;
}

std::optional<report::Report> new_hazard(const WriteSources::Violation& violation) {
  const Footprint& write = *violation.write;
  if (!report::is_news("source", {.stack = write.stack})) return std::nullopt;
  return report::Report{
      .kind = report::Kind::kHazard,
      .what = fmt::format("the source of a non-blocking {} {} before the program had waited for it",
                          write.call, violation.is_unmapped ? "was unmapped" : "changed"),
      .outcome = kHazardOutcome,
      .advice = "make the write blocking, or keep its source as it is until its event is complete",
      .call = write.call,
      .stack = write.stack.frames(),
      .finding = report::Finding{
          violation.is_unmapped ? report::Defect::kSourceUnmapped : report::Defect::kSourceChanged,
          {.access = "read", .call = write.call},
          std::nullopt,
          "host"}};
}

}  // namespace bulkhead::inspection
