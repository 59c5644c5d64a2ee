#include "cli/diagnosis/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/report/finding.h"
#include "base/report/report.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"
#include "cli/diagnosis/adapt.h"
#include "cli/diagnosis/declaration.h"
#include "cli/diagnosis/inspection.h"
#include "cli/diagnosis/memory_needs.h"
#include "cli/diagnosis/outputs.h"
#include "cli/diagnosis/trial.h"
#include "cli/diagnosis/verdict.h"

namespace bulkhead::diagnosis {
namespace {

constexpr std::size_t kRunsOnOriginal = 3;
// The further an access lies from its object, the likelier it is to have been the one that crashed.
std::uint64_t distance_outside(const report::Report& bad_access) {
  const report::Finding& finding = bad_access.finding.value();
  if (!finding.index) return UINT64_MAX;
  const auto index = static_cast<std::uint64_t>(*finding.index);
  return *finding.index < 0 ? 0 - index : index - std::min(index, finding.length());
}

// Gathers the evidence for one verdict, by running a capsule in several ways within a time budget.
class Investigation {
 public:
  Investigation(const Tools& tools, const capsule::Capsule& capsule, Duration budget,
                const Progress& progress)
      : tools_(tools), capsule_(capsule), progress_(progress), deadline_(Clock::now() + budget) {}

  Explanation run() {
    if (const auto omission = capsule::omission_in(capsule_))
      result_.not_checked.push_back("the program's own input: " + capsule::describe(*omission));
    find_devices();
    std::optional<Inspector> inspector;
    if (capsule_.launch) check_on_device();
    if (capsule_.launch && !evidence().inspection.finding && evidence().memory.excess.empty()) {
      inspector.emplace(tools_, capsule_, progress_);
      inspector->check_first_and_last_groups(share_of_remaining(3));
      evidence().inspection = inspector->inspection();
    }
    try_original();
    try_others();
    if (inspector) {
      inspector->check_everything(compares_outputs() ? deadline_ - (deadline_ - Clock::now()) / 4
                                                     : deadline_);
      evidence().inspection = inspector->inspection();
    }
    if (compares_outputs() && !evidence().inspection.finding && !evidence().inspection.clears_the_kernel())
      look_for_race_on_device();
    if (!evidence().inspection.proves_a_bug()) {
      const std::vector<std::string>& gaps = evidence().inspection.gaps;
      result_.not_checked.insert(result_.not_checked.end(), gaps.begin(), gaps.end());
    }
    if (compares_outputs()) compare_with_oclgrind();
    result_.judgement = judge(capsule_, evidence());
    return std::move(result_);
  }

 private:
  Evidence& evidence() { return result_.evidence; }

  Clock::time_point share_of_remaining(int parts) const {
    const Clock::time_point now = Clock::now();
    return now + (deadline_ - now) / parts;
  }

  // Allows ten times the limit that the capsule exceeded, to show whether a larger limit would be enough.
  Limits limits(int parts) const {
    Limits limits{share_of_remaining(parts)};
    if (capsule_.time_limit) {
      (capsule_.launch ? limits.launch : limits.build) =
          std::max<Duration>(10 * *capsule_.time_limit, kShortestHang);
    }
    return limits;
  }

  void find_devices() {
    try {
      devices_ = list_devices(tools_, share_of_remaining(2));
    } catch (const std::runtime_error& error) {
      result_.not_checked.push_back(fmt::format("any real device: {}", error.what()));
    }
    original_ = find_device(devices_, capsule_.device);
    if (!original_) {
      result_.not_checked.push_back(
          fmt::format("the original device, {}: it is not here", label(capsule_.device)));
    } else if (devices_[*original_] != capsule_.device) {
      result_.not_checked.push_back(
          fmt::format("the original driver version, {}", capsule_.device.driver_version));
    }
  }

  // Over all work-items, and nearly at the device's own speed.
  void check_on_device() {
    std::uint64_t local_limit = 0;
    if (!devices_.empty()) {
      const std::size_t index = original_.value_or(0);
      const std::string& name = devices_[index].name;
      progress_("checking every access on " + name);
      const Trial trial = (original_ ? PreparedCapsule(tools_, capsule_) : portable())
                              .run_on_device({index, Checks::kBounds}, limits(3));
      if (original_) local_limit = trial.local_memory;
      if (!trial.bad_accesses.empty()) {
        const report::Report& worst = *std::ranges::max_element(trial.bad_accesses, {}, distance_outside);
        evidence().inspection = {worst.finding, worst.what, worst.hint};
      }
      if (!trial.bad_accesses.empty() || (trial.result == Result::kRan && trial.unchecked.empty()))
        evidence().checked_on = name;
      if (!trial.unchecked.empty() || evidence().checked_on.empty())
        result_.not_checked.push_back(fmt::format(
            "bounds on {}: {}", name, trial.unchecked.empty() ? describe(trial) : trial.unchecked));
    }
    result_.kernel = declaration_of_kernel(tools_, capsule_, share_of_remaining(3));
    if (evidence().inspection.finding) return;
    evidence().may_wait_for_others = result_.kernel.may_wait_for_others;
    evidence().memory = memory_needs_of(result_.kernel, capsule_.launch.value(), local_limit);
  }

  // For when Oclgrind is missing or too slow.
  void look_for_race_on_device() {
    if (!original_ || evidence().checked_on.empty()) return;
    progress_("looking for races on " + devices_[*original_].name);
    const Trial trial =
        PreparedCapsule(tools_, capsule_).run_on_device({*original_, Checks::kRaces}, limits(1));
    if (trial.bad_accesses.empty()) return;
    const report::Report& race = trial.bad_accesses.front();
    evidence().inspection = {race.finding, race.what, race.hint};
  }

  PreparedCapsule portable() const {
    capsule::Capsule copy = capsule_;
    drop_vendor_options(copy.program);
    return {tools_, copy};
  }

  void try_original() {
    if (!original_) return;
    const PreparedCapsule prepared(tools_, capsule_);
    DeviceTrials& original = evidence().original.emplace(DeviceTrials{devices_[*original_]});
    // Guard zones move buffers, which can hide a fault.
    const DeviceRun run{
        .device = *original_,
        .checks = capsule_.reason == capsule::Reason::kOverflow ? Checks::kGuardZones : Checks::kNone,
        .keeps_outputs = compares_outputs()};
    do {
      progress_(fmt::format("running it on {}, the original device", original.device.name));
      original.trials.push_back(prepared.run_on_device(run, limits(2)));
      compare(original.trials.back(), original.device.name, original.trials.size() > 1);
    } while (is_worth_repeating(original.trials));
  }

  bool is_worth_repeating(const std::vector<Trial>& trials) {
    const Inspection& inspection = evidence().inspection;
    if (inspection.proves_a_bug() || trials.back().result == Result::kRefused) return false;
    // A hang is slow to repeat, and a second one is evidence only if the kernel finishes on Oclgrind.
    if (trials.back().result == Result::kStopped) return trials.size() < 2 && !inspection.clean.empty();
    return trials.size() < kRunsOnOriginal;
  }

  void try_others() {
    std::optional<PreparedCapsule> prepared;
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      // One of each kind of device will do.
      if (index == original_ || find_device(devices_, devices_[index]) != index) continue;
      if (!prepared) prepared = portable();
      progress_(fmt::format("running it on {}", devices_[index].name));
      evidence().others.push_back(
          {devices_[index],
           {prepared->run_on_device(
               {.device = index, .checks = Checks::kGuardZones, .keeps_outputs = compares_outputs()},
               limits(4))}});
      compare(evidence().others.back().trials.back(), devices_[index].name, false);
    }
  }

  bool compares_outputs() const {
    return capsule_.launch && capsule_.reason == capsule::Reason::kNoFault && !capsule::omission_in(capsule_);
  }

  // With the first run that left any. The others' are dropped, so that at most two take up room.
  void compare(Trial& trial, const std::string& device, bool is_repeat) {
    std::shared_ptr<const os::Fd> outputs = std::move(trial.outputs);
    if (!outputs) return;
    if (reference_) {
      evidence().comparisons.push_back({reference_device_, device, is_repeat,
                                        compare_outputs(capsule_, result_.kernel, *reference_, *outputs)});
    } else {
      reference_ = std::move(outputs);
      reference_device_ = device;
    }
  }

  // A machine often has one device, and Oclgrind is then the second.
  void compare_with_oclgrind() {
    if (!reference_ || evidence().inspection.clean.empty() ||
        std::ranges::count(evidence().comparisons, false, &Comparison::is_repeat) != 0)
      return;
    progress_("running it on Oclgrind");
    std::optional<Trial> trial = portable().run_on_oclgrind(
        oclgrind_flags(false, capsule_.launch.value()), {deadline_}, [](const std::string&) { return false; },
        true);
    if (!trial) return;
    if (!trial->outputs) result_.not_checked.push_back("the outputs on Oclgrind: " + describe(*trial));
    compare(*trial, "Oclgrind", false);
  }

  const Tools& tools_;
  const capsule::Capsule& capsule_;
  const Progress& progress_;
  Clock::time_point deadline_;
  std::vector<capsule::Device> devices_;
  std::optional<std::size_t> original_;
  std::shared_ptr<const os::Fd> reference_;
  std::string reference_device_;
  Explanation result_;
};

}  // namespace

Explanation explain(const Tools& tools, const capsule::Capsule& capsule, Duration budget,
                    const Progress& progress) {
  return Investigation(tools, capsule, budget, progress).run();
}

std::optional<std::size_t> find_device(const std::vector<capsule::Device>& devices,
                                       const capsule::Device& wanted) {
  auto found = std::ranges::find(devices, wanted);
  if (found == devices.end()) {
    found = std::ranges::find_if(devices, [&](const capsule::Device& device) {
      return device.platform == wanted.platform && device.name == wanted.name;
    });
  }
  if (found == devices.end()) return std::nullopt;
  return found - devices.begin();
}

std::string label(const capsule::Device& device) {
  return fmt::format("{} ({}, driver {})", device.name, device.platform, device.driver_version);
}

}  // namespace bulkhead::diagnosis
