#pragma once

#include <list>

#include "frontend/definitions.h"
#include "frontend/provenance.h"
#include "frontend/survey.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Adds the program's checked forms to an analysis that has its kernels.
void write_checks(const checks::Job& job, const std::list<Provenance>& provenances, const Survey& survey,
                  const Definitions& definitions, checks::Analysis& analysis);

}  // namespace bulkhead::frontend
