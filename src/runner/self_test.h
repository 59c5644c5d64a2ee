#pragma once

#include <CL/cl.h>

#include <string>

namespace bulkhead::diagnosis::runner {

// Does checked work on the device, and meets a failure halfway. Returns what went wrong, or nothing, and
// throws CallFailed for a call that should have worked.
//
//   recovery     its worker is killed, and it must notice nothing
//   containment  the same with no journal: its context must fail, and a new one work
//   fault        a kernel writes far outside its buffer: that context must fail, and others work
std::string run_self_test(const std::string& name, cl_device_id device);

}  // namespace bulkhead::diagnosis::runner
