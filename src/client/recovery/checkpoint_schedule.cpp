#include "client/recovery/checkpoint_schedule.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <ratio>
#include "base/os/clock.h"

namespace bulkhead::recovery {
namespace {

using namespace std::chrono_literals;
using Duration = os::Clock::duration;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr Duration kLongestWantedInterval = 750ms;
// Below that, checkpoints come only as often as costs next to nothing.
constexpr int kIntervalPerPause = 200;
constexpr int kIntervalPerDrain = 10;

Duration times(Nanoseconds each, std::size_t count) {
  return std::chrono::duration_cast<Duration>(each * count);
}

CheckpointCost model_cost(const CheckpointWork& work) {
  const Duration listing = times(300ns, work.objects);
  if (work.method == CheckpointWork::Method::kInPlace)
    return {listing + times(40us, work.unsaved_objects) +
            times(work.is_to_disk ? 1.0ns : 0.2ns, work.unsaved_bytes)};
  return {listing + 300us + times(12us, work.unsaved_objects) + times(0.0012ns, work.unsaved_bytes),
          times(work.is_to_disk ? 1.0ns : 0.05ns, work.unsaved_bytes)};
}

// The error of a small checkpoint says little about a large one, so it is scaled down but never up.
Duration corrected(Duration modelled, Duration last_modelled, Duration last_measured) {
  const double scale = modelled < last_modelled ? Nanoseconds(modelled) / last_modelled : 1;
  return modelled + std::chrono::duration_cast<Duration>((last_measured - last_modelled) * scale);
}

}  // namespace

std::size_t CheckpointSchedule::kind_of(const CheckpointWork& work) {
  return 2 * static_cast<std::size_t>(work.method) + (work.is_to_disk ? 1 : 0);
}

CheckpointCost CheckpointSchedule::estimate(const CheckpointWork& work) const {
  const CheckpointCost modelled = model_cost(work);
  const Sample& last = latest_.at(kind_of(work));
  return {corrected(modelled.pause, last.modelled.pause, last.measured.pause),
          corrected(modelled.drain, last.modelled.drain, last.measured.drain)};
}

Duration CheckpointSchedule::interval(const CheckpointWork& work, bool may_vary) const {
  const CheckpointCost cost = estimate(work);
  const Duration unnoticed = std::max(cost.pause * kIntervalPerPause, cost.drain * kIntervalPerDrain);
  // A disk is shared with the program, and wears.
  const Duration for_disk = work.is_to_disk ? cost.drain * kIntervalPerDrain : Duration::zero();
  // Planning it, and dropping the one before, take passes over the objects that its pause does not show.
  const Duration upkeep = times(700ns, work.objects);
  return std::max({kShortestInterval, std::min(kLongestWantedInterval / (may_vary ? 2 : 1), unnoticed),
                   for_disk, std::chrono::duration_cast<Duration>((cost.pause + upkeep) / share_)});
}

Duration CheckpointSchedule::note(const CheckpointWork& work, CheckpointCost measured) {
  constexpr int kMostGrowth = 4;
  measured.pause = std::min(measured.pause, kMostGrowth * std::max<Duration>(estimate(work).pause, 1ms));
  latest_.at(kind_of(work)) = {model_cost(work), measured};
  return measured.pause;
}

}  // namespace bulkhead::recovery
