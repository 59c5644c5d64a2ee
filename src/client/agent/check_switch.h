#pragma once

#include "base/settings/settings.h"
#include "client/agent/context_list.h"

namespace bulkhead::agent {

// Gives the process other checks. Each live context moves to a worker that has them, once its running
// commands have ended. If one cannot move, this throws std::runtime_error with the reason, and the checks
// stay as they were.
void switch_checks(ContextList& contexts, const settings::Checks& wanted);

}  // namespace bulkhead::agent
