#pragma once

#include "base/execution/launch.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/driver/real_context.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {

using execution::Slot;

// Gives one operation to the driver, without blocking, and returns the driver's status.
cl_int issue(const wire::Operation& operation, const Slot& slot, Objects& objects);

// The driver's status for an operation that never runs: it waits on an event, which then fails.
cl_int dry_run(const wire::TryOperation& request, RealContext& context, Objects& objects);

}  // namespace bulkhead::worker
