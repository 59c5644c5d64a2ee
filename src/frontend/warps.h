#pragma once

#include <clang/AST/Stmt.h>

#include <vector>

#include "frontend/conditions.h"
#include "frontend/definitions.h"
#include "frontend/edits.h"
#include "frontend/parsed_unit.h"

// Much code for GPUs counts on a warp's work-items staying in step. That is a race, but it works, and a check
// must not break it. So where the history's atomics would split a warp, it is put together again after each
// statement.
namespace bulkhead::frontend {

// Whether it has fences or volatile memory, without which such code could not work.
bool may_count_on_warps(const Definitions& definitions);
// For the statements of that part of a block.
void keep_warps_together(const std::vector<const clang::Stmt*>& statements, Extent extent,
                         const FunctionScope& scope, Edits& edits);

}  // namespace bulkhead::frontend
