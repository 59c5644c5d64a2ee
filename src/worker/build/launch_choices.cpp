#include "worker/build/launch_choices.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/state/launch.h"
#include "protocol/checks/outline.h"
#include "protocol/checks/prover.h"

namespace bulkhead::worker {
namespace {

constexpr std::uint64_t kFirstThoroughLaunches = 3;
constexpr std::uint64_t kSmallThoroughLaunches = 64;
constexpr std::uint64_t kItemsInSmallLaunches = 1 << 20;
constexpr std::size_t kMostVerdicts = 64;
// About a microsecond, so that proofs cannot slow a program whose launches are all different.
constexpr std::int64_t kStepsForEachLaunch = 20;
constexpr std::int64_t kLeastStepsForAProof = 100'000;

bool covers(const checks::KnownLaunch& known, const checks::KnownLaunch& launch) {
  return known.global == launch.global && known.local == launch.local && known.offset == launch.offset &&
         std::ranges::equal(known.arguments, launch.arguments,
                            [](const auto& one, const auto& other) { return !one || one == other; });
}

}  // namespace

// A kernel's local size decides much of how its work-items meet, so each size is counted by itself.
bool LaunchChoices::is_due_for_thorough_form(const std::string& kernel, const state::Launch& launch,
                                             std::uint32_t fresh_starts) {
  if (std::exchange(fresh_starts_, fresh_starts) != fresh_starts) launches_.clear();
  Launches& so_far = launches_[{kernel, launch.local}];
  so_far.items += state::items_in(launch.range(launch.global));
  const std::uint64_t count = ++so_far.count;
  const bool is_power_of_64 = std::has_single_bit(count) && std::countr_zero(count) % 6 == 0;
  return count <= kFirstThoroughLaunches || is_power_of_64 ||
         (count < kSmallThoroughLaunches && so_far.items <= kItemsInSmallLaunches);
}

bool LaunchChoices::is_proved_safe(const checks::Outline& outline, const std::string& kernel,
                                   checks::KnownLaunch launch) {
  const std::uint32_t function = outline.kernels.at(kernel);
  const auto& parameters = outline.functions.at(function).parameters;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    if (parameters[index].type.bits == 0 && parameters[index].alignment == 0)
      launch.arguments.at(index).reset();
  }
  Proofs& proofs = proofs_[kernel];
  proofs.steps += kStepsForEachLaunch;
  for (const auto& [known, is_safe] : proofs.verdicts) {
    if (covers(known, launch)) return is_safe;
  }
  if (proofs.steps < kLeastStepsForAProof) return false;
  const auto prove = [&](const checks::KnownLaunch& known) {
    const auto doubtful = checks::doubtful_accesses(outline, function, known, proofs.steps);
    return doubtful && doubtful->empty();
  };
  const bool is_safe = prove(launch);
  // A number that has changed, such as a time step, will change again. One proof may do for all of its
  // values.
  checks::KnownLaunch general = launch;
  for (std::size_t index = 0; index < proofs.latest_arguments.size(); ++index) {
    if (parameters[index].type.bits != 0 && proofs.latest_arguments[index] != launch.arguments[index])
      general.arguments[index].reset();
  }
  proofs.latest_arguments = launch.arguments;
  if (proofs.verdicts.size() == kMostVerdicts) proofs.verdicts.erase(proofs.verdicts.begin());
  proofs.verdicts.emplace_back(
      is_safe && general != launch && prove(general) ? std::move(general) : std::move(launch), is_safe);
  return is_safe;
}

}  // namespace bulkhead::worker
