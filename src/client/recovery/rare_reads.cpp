#include "client/recovery/rare_reads.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include "base/os/clock.h"
#include "base/state/fields.h"

namespace bulkhead::recovery {
namespace {

// No checkpoint is so cheap that it could follow more frequent reads.
constexpr std::chrono::milliseconds kShortestRest{5};

}  // namespace

void RareReads::note_read(state::Id memory, os::Clock::time_point now) {
  const os::Clock::duration rest = now - std::exchange(last_reads_[memory], now);
  if (rest < kShortestRest) return;
  longest_rest_ = std::max(longest_rest_, rest);
  time_.earn(now);
  has_news_ = !time_.is_overdrawn();
}

bool RareReads::call_for_checkpoint(os::Clock::duration pause, os::Clock::time_point now) {
  time_.earn(now);
  return longest_rest_ * share_ > pause && time_.can_afford(pause);
}

}  // namespace bulkhead::recovery
