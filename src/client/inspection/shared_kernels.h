#pragma once

#include <CL/cl.h>

#include "client/inspection/kernel_parameters.h"
#include "client/model/objects/kernel.h"

// Finds a kernel object that two threads set and launch with no lock around the two steps. The evidence is a
// value that one thread has set, and another has replaced before any launch could use it. So threads that
// take turns, or that hand a kernel over, get no report.
namespace bulkhead::inspection {

// The calling thread has just set that argument.
void note_argument_set(model::Kernel& kernel, cl_uint index);
// The calling thread has just taken its arguments for a launch.
// True if the kernel is found to be shared.
bool note_launch(model::Kernel& kernel, KernelParameters& parameters);

}  // namespace bulkhead::inspection
