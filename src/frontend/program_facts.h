#pragma once

#include <cstddef>
#include <map>

#include "frontend/collectives.h"
#include "frontend/definitions.h"
#include "frontend/hand_overs.h"
#include "frontend/hoisting.h"
#include "frontend/unset_values.h"

namespace bulkhead::frontend {

// What the writers of checks know of the whole program.
struct ProgramFacts {
  const Definitions& definitions;
  AccessSet proved;
  Collectives collectives;
  HandOvers hand_overs;
  UnsetValues unset;
  std::multimap<const clang::FunctionDecl*, std::size_t>
      kernels_reaching;  // By their positions in the Analysis.
};

}  // namespace bulkhead::frontend
