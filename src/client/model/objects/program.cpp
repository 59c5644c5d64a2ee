#include "client/model/objects/program.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/binding/pending_calls.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/device.h"
#include "client/model/objects/executable.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

using Action = state::BuildStep::Action;

bool supersedes(const state::BuildStep& later, const state::BuildStep& earlier, std::size_t device_count) {
  if (earlier.action == Action::kLink) return false;  // That is where the program comes from.
  const auto covered = [&](state::DeviceIndex device) {
    return std::find(later.devices.begin(), later.devices.end(), device) != later.devices.end();
  };
  if (later.devices.empty() || later.devices.size() >= device_count) return true;
  return !earlier.devices.empty() && std::all_of(earlier.devices.begin(), earlier.devices.end(), covered);
}

cl_int failure_of(Action action) {
  if (action == Action::kBuild) return CL_BUILD_PROGRAM_FAILURE;
  return action == Action::kCompile ? CL_COMPILE_PROGRAM_FAILURE : CL_LINK_PROGRAM_FAILURE;
}

}  // namespace

cl_int Program::examine(std::vector<cl_int>& binary_statuses) {
  Executable::Outcome outcome;
  try {
    outcome = Executable::create(compartment(), origin_);
  } catch (const CompilerFault&) {
    outcome.status =
        origin_.origin == state::Recipe::Origin::kBinaries ? CL_INVALID_BINARY : CL_INVALID_VALUE;
  }
  binary_statuses = outcome.binary_statuses;
  executable_ = outcome.executable;
  return outcome.status;
}

void Program::specialise(cl_uint constant, state::Bytes value) {
  state::Recipe trial = origin_;
  trial.constants[constant] = std::move(value);
  if (const cl_int status = Executable::create(compartment(), trial).status; status != CL_SUCCESS)
    throw Error(status);
  origin_ = std::move(trial);
}

state::Recipe Program::recipe_with(const state::BuildStep& step) const {
  state::Recipe recipe = origin_;
  if (executable_) recipe.steps = executable_->recipe().steps;
  std::erase_if(recipe.steps, [&](const auto& earlier) {
    return supersedes(step, earlier, compartment().devices().size());
  });
  recipe.steps.push_back(step);
  return recipe;
}

cl_int Program::run(state::BuildStep step) {
  if (kernels_ != 0 || building_) return CL_INVALID_OPERATION;
  building_ = true;
  const auto clear = [](bool* flag) { *flag = false; };
  const std::unique_ptr<bool, decltype(clear)> until_return(&building_, clear);
  try {
    const Executable::Outcome outcome = Executable::create(compartment(), recipe_with(step));
    // A call that was refused outright leaves the program as it was.
    const bool tried = outcome.status == CL_SUCCESS || outcome.status == failure_of(step.action);
    if (outcome.executable && (tried || !executable_ || executable_->recipe().steps.empty())) {
      entries_.clear();
      executable_ = outcome.executable;
      compiler_fault_.reset();
    }
    return outcome.status;
  } catch (const CompilerFault& fault) {
    entries_.clear();
    executable_ = {};
    compiler_fault_ = {std::move(step.options), std::string("bulkhead: ") + fault.what() + "\n"};
    return failure_of(step.action);
  }
}

Ref<Executable> Program::executable() {
  if (executable_) return executable_;
  if (origin_.origin == state::Recipe::Origin::kLink) throw Error(CL_INVALID_PROGRAM_EXECUTABLE);
  const Executable::Outcome outcome = Executable::create(compartment(), origin_);
  if (!outcome.executable) throw Error(outcome.status);
  if (!executable_) executable_ = outcome.executable;  // Another thread may have built it meanwhile.
  return executable_;
}

state::Bytes Program::info(cl_program_info name) {
  const Ref<Executable> real = executable();
  return value_of(real->ask({wire::Query::Topic::kProgram, real->id(), name}));
}

state::Bytes Program::build_info(state::DeviceIndex device, cl_program_build_info name) {
  if (name == CL_PROGRAM_BUILD_STATUS && building_)
    return wire::to_bytes(cl_build_status{CL_BUILD_IN_PROGRESS});
  if (compiler_fault_ || (!executable_ && compartment().is_lost())) {
    const FailedBuild build = compiler_fault_.value_or(FailedBuild());
    if (name == CL_PROGRAM_BUILD_STATUS)
      return wire::to_bytes(compiler_fault_ ? CL_BUILD_ERROR : CL_BUILD_NONE);
    if (name == CL_PROGRAM_BUILD_LOG) return build.log + '\0';
    if (name == CL_PROGRAM_BUILD_OPTIONS) return build.options + '\0';
    if (name == CL_PROGRAM_BINARY_TYPE)
      return wire::to_bytes(cl_program_binary_type{CL_PROGRAM_BINARY_TYPE_NONE});
  }
  const Ref<Executable> real = executable();
  return value_of(real->ask({wire::Query::Topic::kBuild, real->id(), name, device}));
}

Ref<KernelEntry> Program::entry(const std::string& name) {
  if (building_) throw Error(CL_INVALID_PROGRAM_EXECUTABLE);
  if (compartment().is_lost()) throw Error(CL_OUT_OF_RESOURCES);
  if (const auto known = entries_.find(name); known != entries_.end()) return known->second;
  const Ref<Executable> real = executable();
  Ref<KernelEntry> made = KernelEntry::create(*real, name);
  if (real.get() == executable_.get()) entries_.emplace(name, made);
  return made;
}

}  // namespace bulkhead::model
