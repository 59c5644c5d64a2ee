#pragma once

#include <cstddef>

#include "base/os/clock.h"
#include "client/recovery/tuning.h"

namespace bulkhead::recovery {

// Accounts for the time that a journal may cost the program under --recover auto. It earns a share of the
// time that passes as credit, and journalling spends that credit.
class TimeBudget {
 public:
  using Duration = os::Clock::duration;

  TimeBudget(double share, os::Clock::time_point now) : share_(share), earned_until_(now) {}

  void earn(os::Clock::time_point now);
  bool is_overdrawn() const { return credit_ < Duration::zero(); }
  Duration credit() const { return credit_; }

  void charge(Duration time);
  void charge_up_to_credit(Duration time);
  void charge_transfer(std::size_t bytes, Duration time);
  // `time` is negative for one that beat the bare driver. Such gains pay for later staged transfers only: a
  // loop through pinned memory would otherwise be slowed for as long as they last.
  void charge_staged_transfer(std::size_t bytes, Duration time);
  // For a transfer that was not journalled. Charging what it would have cost keeps a program that can never
  // be afforded from paying for one checkpoint after another.
  void charge_missed_transfer(std::size_t bytes);
  void forgive_debt();

 private:
  double share_;
  os::Clock::time_point earned_until_;
  Duration credit_ = tuning::kFirstCredit;
  Duration gains_{};
  Duration transfer_time_{};
  std::size_t transfer_bytes_ = 0;
};

}  // namespace bulkhead::recovery
