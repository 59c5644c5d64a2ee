#include "client/recovery/checkpoint_policy.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>

#include "base/os/clock.h"
#include "client/recovery/tuning.h"

namespace bulkhead::recovery {

using namespace tuning;

namespace {

Duration times(Rate each, std::size_t count) { return std::chrono::duration_cast<Duration>(each * count); }

CheckpointCost model_cost(const CheckpointWork& work) {
  const Duration listing = times(kListingPerObject, work.objects);
  if (work.method == CheckpointWork::Method::kInPlace)
    return {listing + times(kReadPerObject, work.unsaved_objects) +
            times(work.is_to_disk ? kDiskPerByte : kReadPerByte, work.unsaved_bytes)};
  return {listing + kStartOfCopy + times(kCopyPerObject, work.unsaved_objects) +
              times(kCopyPerByte, work.unsaved_bytes),
          times(work.is_to_disk ? kDiskPerByte : kDrainPerByte, work.unsaved_bytes)};
}

// The error of a small checkpoint says little about a large one, so it is scaled down but never up.
Duration corrected(Duration modelled, Duration last_modelled, Duration last_measured) {
  const double scale = modelled < last_modelled ? Rate(modelled) / last_modelled : 1;
  return modelled + std::chrono::duration_cast<Duration>((last_measured - last_modelled) * scale);
}

}  // namespace

std::size_t CheckpointCosts::kind_of(const CheckpointWork& work) {
  return 2 * static_cast<std::size_t>(work.method) + (work.is_to_disk ? 1 : 0);
}

CheckpointCost CheckpointCosts::estimate(const CheckpointWork& work) const {
  const CheckpointCost modelled = model_cost(work);
  const Sample& last = latest_.at(kind_of(work));
  return {corrected(modelled.pause, last.modelled.pause, last.measured.pause),
          corrected(modelled.drain, last.modelled.drain, last.measured.drain)};
}

Duration CheckpointCosts::note(const CheckpointWork& work, CheckpointCost measured) {
  measured.pause =
      std::min(measured.pause, kMostGrowthOfPause * std::max<Duration>(estimate(work).pause, 1ms));
  latest_.at(kind_of(work)) = {model_cost(work), measured};
  return measured.pause;
}

std::optional<Occasion> occasion_for_checkpoint(const CheckpointFacts& facts, const CheckpointCosts& costs) {
  CheckpointWork in_place = facts.work;
  in_place.method = CheckpointWork::Method::kInPlace;
  if (facts.is_build_next && costs.estimate(in_place).pause < kPauseBeforeBuild) return Occasion::kBuild;

  const Duration pause = costs.estimate(facts.work).pause;
  if (facts.rest_before_read * facts.shares.rare_reads > pause) return Occasion::kRareRead;

  const Duration delay = facts.has_calls_pending ? kDelayForCalls : Duration::zero();
  if (facts.log_age >= checkpoint_interval(facts, costs) + delay) return Occasion::kSchedule;
  return facts.is_log_too_long ? std::optional(Occasion::kLongLog) : std::nullopt;
}

Duration checkpoint_interval(const CheckpointFacts& facts, const CheckpointCosts& costs) {
  const CheckpointCost cost = costs.estimate(facts.work);
  // A shorter replay is less likely to differ.
  const Duration wanted = kLongestWantedInterval / (facts.results_may_vary ? 2 : 1);
  const Duration unnoticed = std::max(cost.pause * kIntervalPerPause, cost.drain * kIntervalPerDrain);
  // A disk is shared with the program, and wears.
  const Duration for_disk = facts.work.is_to_disk ? cost.drain * kIntervalPerDrain : Duration::zero();
  const Duration spent = cost.pause + (facts.are_cores_full ? cost.drain : Duration::zero()) +
                         times(kUpkeepPerObject, facts.work.objects);
  return std::max({kShortestInterval, std::min(wanted, unnoticed), for_disk,
                   std::chrono::duration_cast<Duration>(spent / facts.shares.checkpoints)});
}

// A checkpoint lists every object, so with many they must grow further apart.
std::size_t longest_log(const CheckpointWork& work, std::size_t listing_bytes, std::size_t budget) {
  return std::max(2 * (work.unsaved_bytes + std::min(listing_bytes, budget / 8)),
                  std::min(budget / 4, std::max(kShortLog, kLoggedPerSavedByte * work.unsaved_bytes)));
}

bool CheckpointPause::should_hold(Urgency urgency, bool is_serial, os::Clock::time_point now) {
  if (!wanted_since_) wanted_since_ = now;
  if (now < next_try_ || (urgency == Urgency::kWhenQuiet && now - *wanted_since_ < kWaitForQuiet))
    return false;
  if (is_serial) return true;
  if (!delaying_since_) delaying_since_ = now;
  if (now - *delaying_since_ < (urgency == Urgency::kNow ? kMostPatience : patience_)) return true;
  next_try_ = now + patience_ * kRestPerHoldGivenUp;
  patience_ = std::min(2 * patience_, kMostPatience);
  delaying_since_.reset();
  return false;
}

}  // namespace bulkhead::recovery
