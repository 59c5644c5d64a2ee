#include "client/verification/comparison.h"

#include <CL/cl.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "base/report/difference.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/context.h"
#include "base/state/launch.h"
#include "client/model/base/handle.h"
#include "client/model/objects/device.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/references.h"
#include "client/verification/ledger.h"
#include "client/verification/method.h"
#include "client/verification/mismatch.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"
#include "lease/device.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::verification {
namespace {

// A CPU may be the reference for a GPU.
constexpr int kSlowestReference = 2000;

// Of those that --verify-on names, one of another model, or else at least another device.
Venue reference_for(const Origin& origin) {
  const std::string& library = origin.venue.key.library;
  const lease::Device& own = supervisor::identity_of(library, origin.devices.front()->placed_path());
  const supervisor::Reference& chosen =
      *std::ranges::min_element(supervisor::references(), {}, [&](const supervisor::Reference& each) {
        return std::tuple(each.device.identity().model == own.model, each.device.library == library,
                          each.device.identity().id == own.id);
      });
  return {.key = {chosen.device.library, {{chosen.device.path()}}},
          .shares_host_memory = chosen.shares_host_memory,
          .is_reference = true,
          .is_other_driver = chosen.device.library != library};
}

}  // namespace

Comparison::Comparison(const Origin& origin)
    : Method(origin, reference_for(origin)),
      reference_(
          supervisor::identity_of(twin().venue().key.library, twin().venue().key.context.devices.front())
              .name) {}

void Comparison::catch_up(Tape& tape) {
  if (!tape.played) twin().start_from(*tape.base);
  for (std::size_t& next = tape.played.emplace(tape.played.value_or(0)); next < tape.entries.size(); ++next) {
    const Tape::Entry& entry = tape.entries[next];
    if (const auto* released = std::get_if<model::Released>(&entry.step)) {
      refusals_.erase(released->id);
      parameters_.erase(released->id);
    }
    try {
      entry.launch ? verify(entry) : twin().play(entry.step);
    } catch (const supervisor::NotAdmitted&) {
      throw;
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the twin knows what is spoilt.
    }
    if (twin().has_worker() && twin().connection().fault()) twin().leave_worker();
  }
}

void Comparison::verify(const Tape::Entry& entry) {
  TapedLaunch& launch = *entry.launch;
  try {
    if (!launch.copies) throw model::Diverged("their outputs could not be read");
    compare(entry);
    Ledger::instance().count_verified(launch);
  } catch (const supervisor::NotAdmitted&) {
    throw;
  } catch (const std::runtime_error& error) {
    Ledger::instance().count_unverified(launch, reason_for(error));
  }
  if (twin().has_worker() && twin().connection().fault()) twin().leave_worker();
  const std::vector<wire::TakeChecksums::Source>& outputs = launch.outputs.sources;
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    if (launch.copies) {
      twin().write(outputs[output].object, launch.copies->at(output));
    } else {
      twin().spoil(outputs[output].object, "their inputs could not be read");
    }
  }
}

void Comparison::compare(const Tape::Entry& entry) {
  TapedLaunch& launch = *entry.launch;
  const state::Launch& call = *model::launch_in(entry.step);
  if (const auto known = refusals_.find(call.kernel); known != refusals_.end())
    throw model::Diverged(known->second);
  if (launch.kernel->reputation->varies) throw model::Diverged(kResultsVary);
  twin().connection();
  try {
    twin().make_kernel(call.kernel);
  } catch (const model::Diverged&) {
    throw;
  } catch (const std::runtime_error&) {
    throw model::Diverged(refusals_[call.kernel] = "the reference cannot build their program");
  }
  const state::Context inputs = twin().save_inputs_of(call);
  if (!parameters_.contains(call.kernel)) parameters_[call.kernel] = twin().parameters_of(call);
  const Suspect suspect(origin(), entry, inputs, parameters_[call.kernel]);

  twin().set_timeout(kTimeToCompile + kSlowestReference * launch.took);
  try {
    twin().launch(entry.executed(), launch.outputs);
  } catch (const supervisor::WorkerFailed& failed) {
    if (failed.fault().is_external()) throw;
    const bool is_late = failed.fault().cause == supervisor::cause::kTimeout;
    refusals_[call.kernel] =
        is_late ? "the reference took too long over their kernel" : "their kernel crashes the reference";
    if (is_late) throw model::Diverged(refusals_[call.kernel]);
    return report(suspect, launch, fmt::format("ran here, but on {} {}", reference_, failed.what()),
                  std::nullopt);
  }
  for (std::size_t output = 0; output < launch.outputs.sources.size(); ++output) {
    const report::Difference difference =
        suspect.compare(output, twin().read(launch.outputs.sources[output].object)->bytes(),
                        launch.copies.value()[output]->bytes(), {.ulps = settings::current().verify_ulps});
    if (difference.count == 0) continue;
    return report(suspect, launch,
                  fmt::format("differs between {} and this device: {}", reference_, describe(difference)),
                  difference);
  }
}

void Comparison::report(const Suspect& suspect, const TapedLaunch& launch, const std::string& what,
                        std::optional<report::Difference> difference) {
  Reputation& reputation = *launch.kernel->reputation;
  if (reputation.is_named) return static_cast<void>(Ledger::instance().count_mismatch());
  Diagnosis diagnosis = suspect.diagnose(Suspect::Arithmetic::kCheck);
  if (difference && launch.kernel->may_vary && !diagnosis.bug && !suspect.is_repeatable()) {
    suspect.name_as_varying(diagnosis);
    reputation.varies = true;
    throw model::Diverged(kResultsVary);
  }
  if (launch.kernel->may_vary)
    diagnosis.gap = "it uses atomics or the like, whose order may differ between devices";
  reputation.is_named = true;
  Ledger::instance().count_mismatch();
  report::Report report = suspect.report(what, diagnosis);
  report.mismatch = {launch.number, reference_,
                     diagnosis.bug          ? "kernel-bug"
                     : diagnosis.is_clean() ? "drivers-disagree"
                                            : "inconclusive",
                     false, std::move(difference)};
  report.outcome =
      "the program keeps this device's results; later launches of this kernel that differ are only counted";
  if (diagnosis.bug) {
    report.advice = "the checks found that bug in this launch, which explains the difference";
  } else if (diagnosis.is_clean()) {
    report.advice =
        "the checks find no bug in this launch, so the drivers disagree on a clean kernel; if that is only "
        "rounding, raise --verify-ulps";
  } else {
    report.advice = "the checks found no bug in this launch, but could not clear it: " + diagnosis.gap;
  }
  suspect.attach_capsule(report);
  origin().publish(std::move(report));
}

}  // namespace bulkhead::verification
