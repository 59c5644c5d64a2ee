#pragma once

#include "frontend/definitions.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Fills in the layout of each parameter's type, and whether the kernel computes with its values.
void describe_parameter_types(const Definitions& definitions, checks::Kernel& kernel);

}  // namespace bulkhead::frontend
