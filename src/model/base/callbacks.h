#pragma once

#include <functional>

// The thread that runs the program's callbacks, in order and with no lock held.
namespace bulkhead::model {

// Starts the thread, or throws. For a call that takes a callback: later there is nobody to tell of a failure.
void prepare_callbacks();

void post_callback(std::function<void()> callback);

// Gives the callbacks posted so far a moment to finish, as programs are used to from drivers that run them
// before a wait returns. Call it with no lock held, and never from a blocking transfer.
void let_callbacks_catch_up();

}  // namespace bulkhead::model
