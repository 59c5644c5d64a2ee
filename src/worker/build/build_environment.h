#pragma once

#include <string>
#include <vector>

#include "base/compiler/driver_variables.h"
#include "base/state/recipe.h"

namespace bulkhead::worker {

// The driver's variables as this process started with them, and as a step of a build has them.
const compiler::DriverVariables& initial_driver_variables();
compiler::DriverVariables driver_variables_of(const state::BuildStep& step);

// Drivers may keep the value that they first read of a variable. So once a build has run with other values
// than the initial ones, nobody knows which apply to any later build in this process. These are all that may.
std::vector<compiler::DriverVariables> changed_driver_variables();

// Gives the process a build's working directory and environment variables. Builds that want the same run
// together; others wait their turn. The variables stay afterwards, since some drivers compile at the first
// launch.
class BuildEnvironment {
 public:
  explicit BuildEnvironment(const state::BuildStep& step);
  BuildEnvironment(const BuildEnvironment&) = delete;
  BuildEnvironment& operator=(const BuildEnvironment&) = delete;
  ~BuildEnvironment();
};

// Only before the first build.
void replace_initial_environment(const std::vector<std::string>& entries);

}  // namespace bulkhead::worker
