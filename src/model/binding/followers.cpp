#include "model/binding/followers.h"

#include <optional>
#include <vector>

namespace bulkhead::model {

void Followers::Follower::sleep() {
  const auto is_woken = [this] { return state_ != State::kWaiting; };
  while (!is_woken()) doorbell_.sleep_unless(is_woken, std::nullopt);
}

// The follower stays alive until it has the lock, which the caller holds.
void Followers::Follower::wake(State state) {
  state_ = state;
  doorbell_.ring();
}

void Followers::wake_those_done() {
  std::erase_if(waiting_, [](Follower* follower) {
    if (!follower->done_()) return false;
    follower->wake(Follower::State::kDone);
    return true;
  });
}

void Followers::promote_one() {
  waiting_.back()->wake(Follower::State::kPromoted);
  waiting_.pop_back();
}

}  // namespace bulkhead::model
