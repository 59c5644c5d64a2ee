#pragma once

#include <set>
#include <string>

#include "frontend/parsed_unit.h"
#include "frontend/provenance.h"
#include "frontend/tables.h"

namespace bulkhead::frontend {

// The unit's text with checks, less the prelude. `called_kernels` are those that any unit calls as functions.
std::string write_with_checks(const ParsedUnit& unit, const Provenance& provenance,
                              const std::set<std::string>& called_kernels, Tables& tables);

}  // namespace bulkhead::frontend
