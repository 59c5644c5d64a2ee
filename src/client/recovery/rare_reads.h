#pragma once

#include <unordered_map>
#include <utility>

#include "base/os/clock.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/recovery/time_budget.h"

namespace bulkhead::recovery {

// Has a checkpoint follow a read whose result may vary between runs, since a read before the checkpoint can
// no longer contradict a replay. That can be afforded only for memory that is read rarely, such as a
// simulation's energy.
class RareReads {
 public:
  RareReads(double share, os::Clock::time_point now) : share_(share), time_(share, now) {}

  void note_read(state::Id memory, os::Clock::time_point now);
  void forget(state::Id memory) { last_reads_.erase(memory); }
  // Whether there has been a rare read since this was last asked.
  bool take_news() { return std::exchange(has_news_, false); }
  // For a checkpoint that would hold the program up for `pause`.
  bool call_for_checkpoint(os::Clock::duration pause, os::Clock::time_point now);
  void note_cut() { longest_rest_ = {}; }
  void charge(os::Clock::duration pause) { time_.charge(pause); }

 private:
  double share_;
  TimeBudget time_;
  std::unordered_map<state::Id, os::Clock::time_point> last_reads_;
  os::Clock::duration longest_rest_{};  // Before any read since the latest checkpoint.
  bool has_news_ = false;
};

}  // namespace bulkhead::recovery
