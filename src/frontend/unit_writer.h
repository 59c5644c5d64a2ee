#pragma once

#include <string>

#include "frontend/parsed_unit.h"
#include "frontend/program_facts.h"
#include "frontend/provenance.h"
#include "frontend/survey.h"
#include "frontend/tables.h"

namespace bulkhead::frontend {

// The unit's text with checks, less the prelude.
std::string write_with_checks(const ParsedUnit& unit, const Provenance& provenance, const Survey& survey,
                              const ProgramFacts& program, Tables& tables);

}  // namespace bulkhead::frontend
