#pragma once

#include <vector>

#include "frontend/preprocess.h"
#include "state/behaviour.h"

namespace bulkhead::frontend {

// For a program that Clang can preprocess but not parse, as with a vendor's extensions: what any of its
// kernels may do, going by the tokens of all its units.
state::KernelBehaviour behaviour_from_tokens(const std::vector<Preprocessed>& units);

}  // namespace bulkhead::frontend
