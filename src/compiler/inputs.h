#pragma once

#include <string_view>
#include <vector>

#include "compiler/driver_variables.h"
#include "compiler/headers.h"

namespace bulkhead::compiler {

// One compilation of OpenCL C.
struct Build {
  std::vector<std::string_view> sources;  // The program's, then those of its embedded headers.
  std::string_view options;
  std::string_view working_directory;
  const DriverVariables& variables;
};

// The headers that the build may read, given its options and the driver's variables.
Headers headers_of(const Build& build);

}  // namespace bulkhead::compiler
