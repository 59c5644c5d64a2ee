#include "client/model/binding/followers.h"
#include "client/model/binding/context_mutex.h"

#include <optional>
#include <vector>

namespace bulkhead::model {

void Followers::Follower::sleep() {
  const auto is_woken = [this] { return state_ != State::kWaiting; };
  while (!is_woken()) doorbell_.sleep_unless(is_woken, std::nullopt);
}

// The follower stays alive until it has the lock, which the caller holds.
void Followers::Follower::wake(State state, ContextMutex& mutex) {
  state_ = state;
  mutex.ring_after_unlock(doorbell_);
}

void Followers::wake_those_done() {
  std::erase_if(waiting_, [this](Follower* follower) {
    if (!follower->done_()) return false;
    follower->wake(Follower::State::kDone, mutex_);
    return true;
  });
}

void Followers::promote_one() {
  waiting_.back()->wake(Follower::State::kPromoted, mutex_);
  waiting_.pop_back();
}

}  // namespace bulkhead::model
