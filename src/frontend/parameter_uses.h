#pragma once

#include <list>
#include <vector>

#include "checks/analysis.h"
#include "frontend/provenance.h"

namespace bulkhead::frontend {

// Fills in what each kernel may do with the memory behind each of its parameters. There is a Provenance for
// each unit.
void find_parameter_uses(const std::list<Provenance>& provenances, std::vector<checks::Kernel>& kernels);

}  // namespace bulkhead::frontend
