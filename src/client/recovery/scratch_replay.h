#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "base/report/bad_access.h"
#include "base/state/fields.h"
#include "client/model/objects/executable.h"
#include "client/model/replay/replayer.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/recovery/journal.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {

// Replays all finished work on a scratch worker, while the context goes on with its own. Throws, with the
// reason, if that cannot be done.
std::shared_ptr<supervisor::Connection> replay_beside(model::Runtime& runtime, const Journal& journal);

// Plays the commands in flight that started before `command`.
void play_until(const model::Command& command, model::Runtime& runtime, model::Replayer& replayer);

// A read that gives zero may keep a loop from ending.
inline constexpr std::chrono::seconds kTimeForCheckedLaunch{15};

// Has the front end read the kernel's source. The worker's kernel `with_checks`, if any, is checked from now
// on.
wire::SourceFacts examine(supervisor::Connection& connection, const model::KernelEntry& kernel,
                          state::Id with_checks);

// What bounds checks have found on that connection. Its other findings are dropped.
std::vector<report::BadAccess> take_bad_accesses(supervisor::Connection& connection);

}  // namespace bulkhead::recovery
