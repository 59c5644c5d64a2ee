#pragma once

#include "base/os/hidden_child.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/worker.h"
#include "protocol/wire/channel.h"

namespace bulkhead::supervisor {

// What the end of a worker means for one connection to it. `greeted` says whether that got its Hello.
Fault fault_from_exit(const Worker& worker, const os::Ending& ending, const wire::CrashNote& note,
                      bool greeted);

}  // namespace bulkhead::supervisor
