#include "client/verification/mismatch.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "base/report/coverage.h"
#include "base/report/difference.h"
#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/state/context.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/inspection/capture.h"
#include "client/inspection/launch_facts.h"
#include "client/model/replay/step.h"
#include "client/supervisor/connection.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::verification {
namespace {

constexpr int kSlowestChecks = 300;  // Times the program's run of the launch.

// A buffer that nothing has written holds zeros in every run, and a NaN is a result like any other.
bool explains_a_difference(const report::Finding& finding) {
  const bool is_unset_buffer = finding.defect == report::Defect::kUninitialized &&
                               finding.memory != "local" && finding.memory != "private";
  return !is_unset_buffer && finding.defect != report::Defect::kNan;
}

}  // namespace

Diagnosis Suspect::diagnose(Arithmetic arithmetic) const try {
  if (!entry_.launch->kernel->has_source) return {.gap = "its source is not known"};
  const report::Span span("bulkhead", "check a launch");
  Venue venue = origin_.venue;
  venue.is_for_checks = true;
  venue.key.context.guard_zones = true;
  venue.key.context.checks = {.guard_zones = true,
                              .bounds = true,
                              .init = true,
                              .race = true,
                              .nan = arithmetic == Arithmetic::kCheck};
  Twin twin(std::move(venue));
  twin.set_timeout(kTimeToCompile + kSlowestChecks * entry_.launch->took);
  twin.start_from(inputs_);
  twin.launch(entry_.executed(), {});
  twin.collect();

  Diagnosis diagnosis;
  for (const wire::Finding& notice : twin.connection().findings()) {
    const auto* failed = std::get_if<wire::AccessesFailed>(&notice);
    if (failed == nullptr) continue;
    for (const report::Finding& finding : failed->accesses) {
      if (explains_a_difference(finding) && (!diagnosis.bug || finding.defect < diagnosis.bug->defect))
        diagnosis.bug = finding;
    }
  }
  for (const report::KernelCoverage& coverage : twin.connection().coverage()) {
    if (coverage.extent != report::Extent::kFull) diagnosis.gap = coverage.because;
  }
  if (twin.connection().coverage().empty()) diagnosis.gap = "the checks did not run";
  return diagnosis;
} catch (const std::exception& error) {
  return {.gap = std::string("the checks did not run to their end: ") + error.what()};
}

bool Suspect::is_repeatable() const {
  constexpr int kRuns = 4;
  const TapedLaunch& launch = *entry_.launch;
  Sums own;
  for (const Contents& copy : launch.copies.value()) own.push_back(wire::checksum_of(copy->bytes()));
  Twin twin(origin_.venue);
  twin.set_timeout(kTimeToCompile + kSlowestChecks * launch.took);
  for (int run = 0; run < kRuns; ++run) {
    twin.start_from(inputs_);
    twin.launch(entry_.executed(), launch.outputs);
    if (twin.collect()[launch.outputs.key] != own) return false;
  }
  return true;
}

std::size_t Suspect::argument_of(std::size_t output) const {
  return std::ranges::find(launch_.arguments, entry_.launch->outputs.sources.at(output).object,
                           &state::Argument::object) -
         launch_.arguments.begin();
}

std::string Suspect::name_of(std::size_t output) const {
  const std::size_t argument = argument_of(output);
  return parameters_.empty() ? fmt::format("argument {}", argument)
                             : fmt::format("argument {}, '{}',", argument, parameters_[argument].name);
}

report::Difference Suspect::compare(std::size_t output, std::string_view reference, std::string_view other,
                                    report::Tolerance tolerance) const {
  const std::size_t argument = argument_of(output);
  const wire::Parameter parameter = parameters_.empty() ? wire::Parameter() : parameters_[argument];
  const auto* image = inputs_.find(launch_.arguments[argument].object)->as<state::ImageRecord>();
  report::Difference difference =
      report::compare(image != nullptr ? report::Scalar::of_channel(image->channel_type)
                                       : report::Scalar::of_type(parameter.type),
                      reference, other, tolerance);
  difference.argument = argument;
  difference.name = parameter.name;
  return difference;
}

report::Report Suspect::report(const std::string& what, const Diagnosis& diagnosis) const {
  const TapedLaunch& launch = *entry_.launch;
  const report::LaunchFacts facts = inspection::LaunchRecord(launch_, inputs_).describe(parameters_);
  return {.kind = report::Kind::kMismatch,
          .device = origin_.devices.at(launch.device)->name(),
          .what = fmt::format("launch {} of kernel '{}' {}", launch.number, launch.kernel->name, what),
          .kernel = launch.kernel->name,
          .stack = launch.stack.frames(),
          .finding = diagnosis.bug,
          .hint = diagnosis.bug ? checks::hint_for(*diagnosis.bug, facts) : "",
          .launch = facts,
          .mismatch = report::Mismatch{.launch = launch.number}};
}

void Suspect::attach_capsule(report::Report& report) const {
  const TapedLaunch& launch = *entry_.launch;
  if (!report::is_suppressed(report))
    inspection::capture_launch(*origin_.devices.at(launch.device), launch.device, inputs_, launch_,
                               launch.kernel->facts, report);
}

void Suspect::name_as_varying(const Diagnosis& diagnosis) const {
  const TapedKernel& kernel = *entry_.launch->kernel;
  if (kernel.reputation->is_named.exchange(true)) return;
  std::string because = "for a cause that was not found";
  if (!diagnosis.gap.empty()) because += " (" + diagnosis.gap + ')';
  if (kernel.may_vary) because = "as it uses atomics or the like";
  if (diagnosis.bug) {
    const report::Place& place = diagnosis.bug->one.place;
    because = fmt::format("from a bug at {}:{} that --check=all shows ({})", place.file, place.line,
                          report::name(diagnosis.bug->defect));
  }
  report::say(fmt::format("the results of kernel '{}' vary by themselves, {}, so they raise no alarm",
                          kernel.name, because));
}

}  // namespace bulkhead::verification
