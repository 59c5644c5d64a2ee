#pragma once

#include <vector>

#include "base/execution/driver.h"
#include "base/state/fields.h"
#include "base/state/launch.h"

// Gives a launch to the driver. A worker and the runner of capsules both use this, so a capsule's launch is
// made of the same calls as the program's.
namespace bulkhead::execution {

// Looks up the driver's object for each id that a launch's arguments name.
class Handles {
 public:
  virtual ~Handles() = default;
  virtual cl_mem memory(state::Id id) = 0;
  virtual cl_sampler sampler(state::Id id) = 0;
  virtual cl_command_queue device_queue(state::Id id) = 0;
};

// The arguments that every clEnqueue* call shares.
struct Slot {
  cl_command_queue queue = nullptr;
  const std::vector<cl_event>& waits;
  cl_event* event = nullptr;
};

// These return the driver's status.

inline cl_int set_handle(cl_kernel kernel, cl_uint index, const void* handle) {
  return api(kernel).clSetKernelArg(kernel, index, sizeof handle, static_cast<const void*>(&handle));
}

cl_int set_argument(cl_kernel kernel, cl_uint index, const state::Argument& argument, Handles& handles);
// The kernel's arguments must have been set.
cl_int enqueue_launch(cl_kernel kernel, const state::Launch& launch, const Slot& slot);

}  // namespace bulkhead::execution
