#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/program_maker.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"

namespace bulkhead::worker {

// A program's second build, from source with checks. Only launches use it, so no query, binary or build log
// shows it.
struct CheckedProgram {
  checks::Analysis analysis;  // Its `error` says why `program` is null, if it is.
  std::shared_ptr<RealProgram> program;
};

// Whether --check-kernels leaves that kernel in.
bool is_chosen_for_checks(const std::string& kernel);

using BuildFunction = std::function<MadeProgram(const state::Recipe&)>;
std::shared_ptr<const CheckedProgram> build_with_checks(const state::Recipe& recipe, SourceAnalyser& analyser,
                                                        const RealContext& context,
                                                        const BuildFunction& build);

}  // namespace bulkhead::worker
