#pragma once

#include <chrono>
#include <optional>

#include "base/os/clock.h"
#include "client/model/runtime/recovery_policy.h"

namespace bulkhead::model {

// Decides when to hold new commands back, for a program that never lets its context become quiet by itself.
//
// Under kWhenQuiet the context first gets a while to do so. With one in-order queue a pause costs nothing,
// since what is held could not have run yet. Otherwise it delays independent work, and a running kernel may
// even be waiting for that work. So such a pause is given up when it lasts, and tried again later with more
// patience. Under kNow it has the most patience at once.
class CheckpointPause {
 public:
  // For a context that is not quiet, and wants a checkpoint. `is_serial` says that its commands can only run
  // one at a time.
  bool should_hold(RecoveryPolicy::Urgency urgency, bool is_serial, os::Clock::time_point now);
  void reset() { *this = {}; }
  // How soon to ask again, even if nothing happens.
  os::Timeout interval() const { return wanted_since_ ? os::Timeout(kFirstPatience) : std::nullopt; }

 private:
  static constexpr os::Clock::duration kFirstPatience = std::chrono::milliseconds(50);

  std::optional<os::Clock::time_point> wanted_since_;
  std::optional<os::Clock::time_point> delaying_since_;
  os::Clock::time_point next_try_;
  os::Clock::duration patience_ = kFirstPatience;
};

}  // namespace bulkhead::model
