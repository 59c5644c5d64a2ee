#pragma once

#include "capsule/capsule.h"
#include "cli/diagnosis/trial.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::diagnosis {

// What the source says of the kernel that `capsule` launches. Empty if there is no source that Clang can
// read.
checks::Kernel declaration_of_kernel(const Tools& tools, const capsule::Capsule& capsule,
                                     Clock::time_point deadline);

}  // namespace bulkhead::diagnosis
