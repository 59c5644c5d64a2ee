#include "worker/build/program_maker.h"

#include <fmt/format.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "base/compiler/options.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/build_environment.h"
#include "worker/build/build_inputs.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {
namespace {

using Origin = state::Recipe::Origin;
using Action = state::BuildStep::Action;
using Basis = state::BuildRecord::Basis;

constexpr const char* kHeaderHasChanged =
    "a header has changed since the build, and its copy does not compile";

const char* options_of(const state::BuildStep& step) {
  return step.has_options ? step.options.c_str() : nullptr;
}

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
  MadeProgram made;
  if (recipe.origin == Origin::kLink) {
    made = link(recipe);
  } else {
    try {
      made.program = std::make_shared<RealProgram>(origin_of(recipe, made.facts.binary_statuses));
    } catch (const DriverError& error) {
      made.status = error.status();
    }
  }
  for (const state::BuildStep& step : recipe.steps) {
    if (made.program && step.action != Action::kLink) made.status = run(step, made.program->handle());
  }
  return made;
}

Real<cl_program> ProgramMaker::origin_of(const state::Recipe& recipe,
                                         std::vector<cl_int>& binary_statuses) const {
  const cl_icd_dispatch& cl = context_.cl();
  const std::vector<cl_device_id> devices = context_.devices(recipe.devices);
  const auto device_count = static_cast<cl_uint>(devices.size());
  if (recipe.origin == Origin::kSource) return from_source(context_, recipe.text);
  if (recipe.origin == Origin::kBuiltIn) {
    return create(cl.clCreateProgramWithBuiltInKernels, context_.handle(), device_count, devices.data(),
                  recipe.text.c_str());
  }
  if (recipe.origin == Origin::kBinaries)
    return from_binaries(context_, devices, recipe.binaries, binary_statuses);
  auto made = create(cl.clCreateProgramWithIL, context_.handle(), recipe.text.data(), recipe.text.size());
  for (const auto& [id, value] : recipe.constants) {
    check(required(cl.clSetProgramSpecializationConstant)(made.get(), id, value.size(), value.data()));
  }
  return made;
}

MadeProgram ProgramMaker::link(const state::Recipe& recipe) const {
  std::vector<std::shared_ptr<RealProgram>> inputs;
  std::vector<cl_program> handles;
  for (const state::Recipe& input : recipe.inputs) {
    const std::shared_ptr<RealProgram> existing = existing_(input.id);
    inputs.push_back(existing ? existing : make(input).program);
    if (!inputs.back()) throw DriverError(CL_INVALID_PROGRAM);
    handles.push_back(inputs.back()->handle());
  }
  const state::BuildStep& step = recipe.steps.at(0);
  const std::vector<cl_device_id> devices = context_.devices(step.devices);
  const BuildEnvironment environment(step);
  MadeProgram made;
  cl_program linked = required(context_.cl().clLinkProgram)(
      context_.handle(), static_cast<cl_uint>(devices.size()), data_or_null(devices), options_of(step),
      static_cast<cl_uint>(handles.size()), handles.data(), nullptr, nullptr, &made.status);
  if (linked != nullptr) made.program = std::make_shared<RealProgram>(Real<cl_program>(linked));
  return made;
}

cl_int ProgramMaker::run(const state::BuildStep& step, cl_program program) const {
  const std::vector<cl_device_id> devices = context_.devices(step.devices);
  const auto device_count = static_cast<cl_uint>(devices.size());
  const BuildEnvironment environment(step);
  if (step.action == Action::kBuild) {
    return context_.cl().clBuildProgram(program, device_count, data_or_null(devices), options_of(step),
                                        nullptr, nullptr);
  }
  std::vector<Real<cl_program>> headers;
  std::vector<cl_program> handles;
  std::vector<const char*> names;
  for (const state::Header& header : step.headers) {
    handles.push_back(headers.emplace_back(from_source(context_, header.source)).get());
    names.push_back(header.name.c_str());
  }
  return required(context_.cl().clCompileProgram)(
      program, device_count, data_or_null(devices), options_of(step), static_cast<cl_uint>(handles.size()),
      data_or_null(handles), names.empty() ? nullptr : names.data(), nullptr, nullptr);
}

}  // namespace bulkhead::worker
