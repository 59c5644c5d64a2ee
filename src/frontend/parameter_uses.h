#pragma once

#include <list>
#include <vector>

#include "base/state/behaviour.h"
#include "frontend/provenance.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Fills in what each kernel may do with the memory behind each of its parameters. There is a Provenance for
// each unit, and `behaviour` has the same kernels in the same order.
void find_parameter_uses(const std::list<Provenance>& provenances, std::vector<checks::Kernel>& kernels,
                         state::Behaviour& behaviour);

}  // namespace bulkhead::frontend
