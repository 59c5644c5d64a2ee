#pragma once

#include <vector>

#include "base/state/behaviour.h"
#include "frontend/preprocess.h"

namespace bulkhead::frontend {

// For a program that Clang can preprocess but not parse, as with a vendor's extensions: what any of its
// kernels may do, going by the tokens of all its units.
state::KernelBehaviour behaviour_from_tokens(const std::vector<Preprocessed>& units);

}  // namespace bulkhead::frontend
