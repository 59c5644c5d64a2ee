#include "client/recovery/time_budget.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>
#include "base/os/clock.h"
#include "client/recovery/tuning.h"

namespace bulkhead::recovery {

void TimeBudget::earn(os::Clock::time_point now) {
  const auto earned =
      std::chrono::duration_cast<Duration>((now - std::exchange(earned_until_, now)) * share_);
  credit_ = std::min(credit_ + earned, tuning::kMostCredit);
}

void TimeBudget::charge(Duration time) { credit_ -= time; }
// Half of it is left for the next transfers.
void TimeBudget::charge_up_to_credit(Duration time) { credit_ -= std::clamp(credit_ / 2, {}, time); }

void TimeBudget::charge_transfer(std::size_t bytes, Duration time) {
  charge(time);
  transfer_time_ += time;
  transfer_bytes_ += bytes;
}

void TimeBudget::charge_staged_transfer(std::size_t bytes, Duration time) {
  const Duration from_gains = std::min(time, gains_);
  gains_ = std::min(gains_ - from_gains, tuning::kMostCredit);
  charge_transfer(bytes, time - from_gains);
}

void TimeBudget::charge_missed_transfer(std::size_t bytes) {
  if (transfer_bytes_ == 0) return;
  const double part = static_cast<double>(bytes) / static_cast<double>(transfer_bytes_);
  credit_ = std::max(credit_ - std::chrono::duration_cast<Duration>(transfer_time_ * part),
                     std::min(credit_, -tuning::kMostDebt));
}

void TimeBudget::forgive_debt() { credit_ = std::max(credit_, tuning::kFirstCredit); }

}  // namespace bulkhead::recovery
