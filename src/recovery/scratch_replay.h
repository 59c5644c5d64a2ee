#pragma once

#include <memory>

#include "model/replay/replayer.h"
#include "model/runtime/runtime.h"
#include "model/scheduling/command.h"
#include "recovery/journal.h"
#include "supervisor/connection.h"

namespace bulkhead::recovery {

// Replays all finished work on a scratch worker, while the context goes on with its own. Throws, with the
// reason, if that cannot be done.
std::shared_ptr<supervisor::Connection> replay_beside(model::Runtime& runtime, const Journal& journal);

// Plays the commands in flight that started before `command`.
void play_until(const model::Command& command, model::Runtime& runtime, model::Replayer& replayer);

}  // namespace bulkhead::recovery
