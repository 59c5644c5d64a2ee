#pragma once

#include "frontend/definitions.h"
#include "frontend/hoisting.h"
#include "protocol/checks/outline.h"

namespace bulkhead::frontend {

// A program's Outline, and the accesses that it proves safe in every launch.
struct Outlined {
  checks::Outline outline;
  AccessSet proved;
};

Outlined outline_program(const Definitions& definitions);

}  // namespace bulkhead::frontend
