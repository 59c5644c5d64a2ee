#pragma once

#include <vector>

#include "base/state/behaviour.h"
#include "frontend/definitions.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Fills in what each kernel may do with the memory behind each of its parameters. There is a Provenance for
// each unit, and `behaviour` has the same kernels in the same order.
void find_parameter_uses(const Definitions& definitions, std::vector<checks::Kernel>& kernels,
                         state::Behaviour& behaviour);

}  // namespace bulkhead::frontend
