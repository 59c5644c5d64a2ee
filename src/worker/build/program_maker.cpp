#include "worker/build/program_maker.h"

#include <fmt/format.h>

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/compiler/options.h"
#include "base/execution/programs.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/build_environment.h"
#include "worker/build/build_inputs.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {
namespace {

using Basis = state::BuildRecord::Basis;

constexpr const char* kHeaderHasChanged =
    "a header has changed since the build, and its copy does not compile";

}  // namespace

MadeProgram ProgramMaker::make(const state::Recipe& recipe) const {
  const state::BuildRecord& record = recipe.record;
  if (record.basis == Basis::kBinary) {
    const std::shared_ptr<RealProgram> program =
        RealProgram::load(record.binary, context_, recipe.steps.back());
    return {program, program ? CL_SUCCESS : CL_INVALID_BINARY};
  }
  if (record.basis != Basis::kSource) return follow_steps(recipe);
  if (are_current(record.inputs)) {
    MadeProgram made = follow_steps(recipe);
    if (are_current(record.inputs)) return made;
  }
  MadeProgram made = follow_steps(expanded(recipe));
  if (made.status != CL_SUCCESS) throw DriverError(made.status, kHeaderHasChanged);
  made.program->report_options(context_, recipe.steps.back().options);
  return made;
}

// The recipe with the saved files written into its source. A macro picks each step's own text.
state::Recipe ProgramMaker::expanded(const state::Recipe& recipe) const {
  state::Recipe alone{.steps = recipe.steps};
  for (std::size_t index = 0; index < recipe.steps.size(); ++index) {
    const checks::Analysis analysis =
        analyser_.analyse({compilation_of(recipe, index)}, checks::Wanted::kExpansion);
    if (!analysis.error.empty()) throw DriverError(CL_BUILD_PROGRAM_FAILURE, kHeaderHasChanged);
    alone.text += fmt::format("#if __bh_step == {}\n{}#endif\n", index, analysis.sources.at(0));
    state::BuildStep& step = alone.steps[index];
    step.options =
        fmt::format("{} -D__bh_step={}", compiler::options_for_generated_source(step.options), index);
    step.has_options = true;
  }
  return alone;
}

MadeProgram ProgramMaker::follow_steps(const state::Recipe& recipe) const {
  std::vector<std::shared_ptr<RealProgram>> inputs;
  std::vector<cl_program> handles;
  for (const state::Recipe& input : recipe.inputs) {
    const std::shared_ptr<RealProgram> existing = existing_(input.id);
    inputs.push_back(existing ? existing : make(input).program);
    if (!inputs.back()) throw DriverError(CL_INVALID_PROGRAM);
    handles.push_back(inputs.back()->handle());
  }
  execution::Built built = execution::build_program(
      context_.handle(), context_.devices(), recipe, handles,
      [](const state::BuildStep& step) { return std::make_shared<BuildEnvironment>(step); });
  MadeProgram made{built.program ? std::make_shared<RealProgram>(std::move(built.program)) : nullptr,
                   built.status};
  made.facts.binary_statuses = std::move(built.binary_statuses);
  return made;
}

}  // namespace bulkhead::worker
