#include "cli/diagnosis/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/difference.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"
#include "cli/diagnosis/outputs.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::diagnosis {
namespace {

bool failed(const Trial& trial) {
  return trial.step != Step::kSetUp &&
         (trial.result == Result::kFaulted || trial.result == Result::kOverflowed);
}

const Trial* first_overflow(const Evidence& evidence) {
  std::vector<const DeviceTrials*> devices;
  if (evidence.original) devices.push_back(&*evidence.original);
  for (const DeviceTrials& other : evidence.others) devices.push_back(&other);
  for (const DeviceTrials* device : devices) {
    const auto found = std::ranges::find(device->trials, Result::kOverflowed, &Trial::result);
    if (found != device->trials.end()) return &*found;
  }
  return nullptr;
}

// Whether the launch fails or hangs on no other platform. No other device is needed, because the run on
// Oclgrind counts as a run elsewhere.
bool runs_elsewhere(const capsule::Device& original, const Evidence& evidence) {
  return std::ranges::none_of(evidence.others, [&](const DeviceTrials& other) {
    const Trial& trial = other.trials.front();
    return other.device.platform != original.platform && trial.step == Step::kLaunch &&
           (failed(trial) || trial.result == Result::kStopped);
  });
}

Judgement judge_failures(const DeviceTrials& original, const Evidence& evidence) {
  const std::vector<Trial>& trials = original.trials;
  const auto failures = static_cast<std::size_t>(std::ranges::count_if(trials, failed));
  if (failures < trials.size() || failures < 2) {
    return {Verdict::kInconclusive,
            fmt::format("it failed in {} of {} runs, which does not show a repeatable fault", failures,
                        trials.size())};
  }
  if (std::ranges::all_of(trials, [](const Trial& trial) { return trial.step == Step::kBuild; })) {
    return {Verdict::kDriverBug, "the driver's compiler crashes on this program every time"};
  }
  if (!evidence.memory.excess.empty()) return {Verdict::kKernelBug, evidence.memory.excess};
  if (!evidence.memory.doubt.empty())
    return {Verdict::kInconclusive, "the launch fails every time, perhaps for lack of private memory"};
  if (!evidence.inspection.clears_the_kernel()) {
    return {Verdict::kInconclusive,
            "the launch fails every time, but the kernel could be neither blamed nor cleared"};
  }
  if (!runs_elsewhere(original.device, evidence)) {
    return {Verdict::kInconclusive, "the kernel is clean on Oclgrind, yet fails on more than one driver"};
  }
  return {
      Verdict::kDriverBug,
      "the launch fails every time on this driver, yet is clean under a complete check and runs elsewhere"};
}

Judgement judge_unfinished(const capsule::Capsule& capsule, const DeviceTrials& original,
                           const Trial& stopped, const Evidence& evidence) {
  const auto hung = [&](const Trial& trial) {
    return trial.result == Result::kStopped && trial.step == Step::kLaunch &&
           trial.took >= std::max(kShortestHang, 2 * evidence.inspection.launch_time);
  };
  if (original.trials.size() >= 2 && std::ranges::all_of(original.trials, hung) &&
      evidence.inspection.clears_the_kernel() && runs_elsewhere(original.device, evidence) &&
      !evidence.may_wait_for_others) {
    return {
        Verdict::kDriverBug,
        "the launch hangs every time on this driver, yet is clean under a complete check and ends elsewhere"};
  }
  if (capsule.time_limit && stopped.took >= *capsule.time_limit &&
      stopped.step == (capsule.launch ? Step::kLaunch : Step::kBuild)) {
    return {Verdict::kTooSlow, fmt::format("{}, against a limit of {}, and may never end", describe(stopped),
                                           rounded(*capsule.time_limit))};
  }
  return {Verdict::kInconclusive, describe(stopped) + "; --time-budget gives it longer"};
}

Judgement judge_outputs(const std::vector<Comparison>& comparisons) {
  const auto differing =
      std::ranges::find_if(comparisons, [](const Comparison& one) { return !one.differences.empty(); });
  if (differing != comparisons.end()) {
    return {Verdict::kOutputsDiffer,
            fmt::format("{}, {}", runs_compared(*differing), describe(differing->differences.front()))};
  }
  const auto others = std::ranges::count(comparisons, false, &Comparison::is_repeat);
  if (others == 0)
    return {Verdict::kInconclusive,
            "it ran without a fault, and on no second device to compare its outputs with"};
  return {Verdict::kOutputsAgree, fmt::format("it left the same values on {} devices", others + 1)};
}

Judgement judge_as_run(const capsule::Capsule& capsule, const Evidence& evidence) {
  const Inspection& inspection = evidence.inspection;
  if (inspection.proves_a_bug()) return {Verdict::kKernelBug, inspection.summary};
  if (const Trial* overflow = first_overflow(evidence); overflow && !inspection.clears_the_kernel()) {
    return {Verdict::kKernelBug, overflow->detail};
  }
  if (!evidence.original && !evidence.comparisons.empty()) return judge_outputs(evidence.comparisons);
  if (!evidence.original) {
    return {Verdict::kInconclusive,
            fmt::format("{}, and the original device is not here",
                        inspection.clears_the_kernel() ? "no bug was found in the kernel"
                                                       : "the kernel could be neither blamed nor cleared")};
  }

  const std::vector<Trial>& trials = evidence.original->trials;
  if (std::ranges::any_of(trials, failed)) return judge_failures(*evidence.original, evidence);
  if (const auto stopped = std::ranges::find(trials, Result::kStopped, &Trial::result);
      stopped != trials.end()) {
    return judge_unfinished(capsule, *evidence.original, *stopped, evidence);
  }
  if (const auto unrun =
          std::ranges::find_if(trials, [](const Trial& t) { return t.result != Result::kRan; });
      unrun != trials.end()) {
    if (!evidence.memory.excess.empty()) return {Verdict::kKernelBug, evidence.memory.excess};
    return {Verdict::kInconclusive, "on the original device, " + describe(*unrun)};
  }
  const Trial& slowest = *std::ranges::max_element(trials, {}, &Trial::took);
  if (capsule.time_limit && slowest.took >= *capsule.time_limit) {
    return {Verdict::kTooSlow,
            fmt::format("{}, against a limit of {}", describe(slowest), rounded(*capsule.time_limit))};
  }
  if (capsule.reason == capsule::Reason::kNoFault) return judge_outputs(evidence.comparisons);
  return {Verdict::kNotReproducible,
          fmt::format("it passed in {0} of {0} runs on the original device", trials.size())};
}

}  // namespace

std::string_view name(Verdict verdict) {
  constexpr std::array kNames{"kernel-bug",   "driver-bug",     "too-slow",     "not-reproducible",
                              "inconclusive", "outputs-differ", "outputs-agree"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

Judgement judge(const capsule::Capsule& capsule, const Evidence& evidence) {
  Judgement judgement = judge_as_run(capsule, evidence);
  if (!capsule::omission_in(capsule)) return judgement;
  // Zeros can hide a fault, and can cause one: with an index buffer of zeros, a correct scatter races.
  const char* const caveat = judgement.verdict == Verdict::kInconclusive ? ""
                             : judgement.verdict == Verdict::kNotReproducible
                                 ? "; that clears nothing"
                                 : "; the real contents may not lead to this";
  return {Verdict::kInconclusive,
          fmt::format("with zeros for the contents that the capsule omits, {}{}", judgement.summary, caveat)};
}

}  // namespace bulkhead::diagnosis
