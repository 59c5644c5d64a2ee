#include "client/model/runtime/checkpoint_pause.h"

#include <algorithm>
#include <chrono>
#include "base/os/clock.h"
#include "client/model/runtime/recovery_policy.h"

namespace bulkhead::model {
namespace {

constexpr std::chrono::milliseconds kWaitForQuiet{150};
constexpr os::Clock::duration kMostPatience = std::chrono::seconds(1);
// Pauses that are given up take at most one part in this many of the time.
constexpr int kRestPerPause = 40;

}  // namespace

bool CheckpointPause::should_hold(RecoveryPolicy::Urgency urgency, bool is_serial,
                                  os::Clock::time_point now) {
  if (!wanted_since_) wanted_since_ = now;
  const bool is_urgent = urgency == RecoveryPolicy::Urgency::kNow;
  if (now < next_try_ ||
      (urgency == RecoveryPolicy::Urgency::kWhenQuiet && now - *wanted_since_ < kWaitForQuiet))
    return false;
  if (is_serial) return true;
  if (!delaying_since_) delaying_since_ = now;
  if (now - *delaying_since_ < (is_urgent ? kMostPatience : patience_)) return true;
  next_try_ = now + patience_ * kRestPerPause;
  patience_ = std::min(2 * patience_, kMostPatience);
  delaying_since_.reset();
  return false;
}

}  // namespace bulkhead::model
