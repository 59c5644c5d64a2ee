#pragma once

#include <clang/AST/Stmt.h>

#include <vector>

#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/parsed_unit.h"
#include "frontend/program_facts.h"
#include "protocol/checks/analysis.h"

// Much code for GPUs counts on a warp's work-items staying in step. That is a race, but it works, and a check
// must not break it. So where the history's atomics would split a warp, it is put together again after each
// statement.
namespace bulkhead::frontend {

// A kernel that counts on warps has volatile local memory or a fence for it. Keeping its warps together is
// safe only if it has no nested loops and no barrier that may diverge: OpenMM's neighbour search has both,
// and hangs on NVIDIA 580.
checks::Kernel::Warps warps_of(const clang::FunctionDecl& kernel, const ProgramFacts& program);
// For the statements of that part of a block.
void keep_warps_together(const std::vector<const clang::Stmt*>& statements, Extent extent,
                         const FunctionScope& scope, Edits& edits);

}  // namespace bulkhead::frontend
