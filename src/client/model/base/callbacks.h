#pragma once

#include <functional>
#include <limits>
#include <type_traits>

#include "base/state/fields.h"

// The threads that run the program's callbacks, with no lock held.
namespace bulkhead::model {

// Where a callback comes from.
struct CallbackSource {
  static constexpr state::Id kLatest{std::numeric_limits<std::underlying_type_t<state::Id>>::max()};

  // Callbacks with the same address run one at a time, in order. None waits for those with another, since a
  // callback may wait for one of them.
  const void* lane = nullptr;
  state::Id queue = state::Id::kNone;  // For a user event, the event.
  state::Id event = kLatest;
  // What was waiting for the event. A CPU driver would hold that up until the callback had ended.
  bool holds_up_commands = false;
  bool holds_up_other_queue = false;
};

// Starts a thread, or throws. For a call that takes a callback: later there is nobody to tell of a failure.
void prepare_callbacks();

void post_callback(const CallbackSource& source, std::function<void()> callback);

// Whether any has yet to finish.
bool has_callbacks_to_run();

// Whether one in that lane holds up commands.
bool callbacks_hold_up_commands(const CallbackSource& source);

// Gives the lane's callbacks a moment to finish, as programs are used to from drivers that run them before a
// wait returns. With `is_patient`, those of the events up to that one get seconds, if they are the queue's or
// hold up another's. Call it with no lock held.
void let_callbacks_catch_up(const CallbackSource& source, bool is_patient);

}  // namespace bulkhead::model
