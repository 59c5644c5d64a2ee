#pragma once

#include "worker/objects.h"

namespace bulkhead::worker {

// The arguments that every clEnqueue* call shares.
struct Slot {
  cl_command_queue queue = nullptr;
  const std::vector<cl_event>& waits;
  cl_event* event = nullptr;
};

// Gives one operation to the driver, without blocking, and returns the driver's verdict.
cl_int issue(const wire::Operation& operation, const Slot& slot, Objects& objects);

// The driver's verdict on an operation that never runs: it waits on an event, which then fails.
cl_int dry_run(const wire::TryOperation& request, RealContext& context, Objects& objects);

}  // namespace bulkhead::worker
