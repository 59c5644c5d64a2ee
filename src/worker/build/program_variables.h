#pragma once

#include "base/state/recipe.h"
#include "worker/build/real_program.h"
#include "worker/driver/real_context.h"

// Program-scope variables are state that no API call can read back. A program counts as having them unless
// one of these shows that it has none.
namespace bulkhead::worker {

// By the version of OpenCL C that it was built as, or by a size from a driver that reports sizes. Costs
// nothing.
bool build_rules_out_variables(const state::Recipe& recipe, const RealProgram& program,
                               const RealContext& context);

bool binaries_rule_out_variables(const RealProgram& program, const RealContext& context);

}  // namespace bulkhead::worker
