#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/execution/driver.h"
#include "base/state/recipe.h"

// Makes the driver's programs. A worker and the runner of capsules both use this, so a capsule's build is
// made of the same calls as the program's.
namespace bulkhead::execution {

// Throws DriverError.
Real<cl_program> from_source(cl_context context, const std::string& source);

// The result of following a recipe, whether or not the build succeeded.
struct Built {
  Real<cl_program> program;  // Null if the driver made nothing.
  cl_int status = CL_SUCCESS;
  const char* call = "";  // The OpenCL function that gave the status.
  std::vector<cl_int> binary_statuses;
};

// Called before each step. What it returns is kept until that step ends.
using StepGuard = std::function<std::shared_ptr<void>(const state::BuildStep&)>;

// Follows a recipe in a context that has those `devices`. `inputs` are the programs of the recipe's inputs.
// Throws DriverError if the driver lacks a step's function, or refuses one of its headers.
Built build_program(cl_context context, const std::vector<cl_device_id>& devices, const state::Recipe& recipe,
                    const std::vector<cl_program>& inputs = {}, const StepGuard& guard = {});

}  // namespace bulkhead::execution
