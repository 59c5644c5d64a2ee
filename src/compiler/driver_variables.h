#pragma once

#include <string>
#include <vector>

namespace bulkhead::compiler {

// The environment variables through which drivers take extra build options, or otherwise change what they
// compile.
struct DriverVariables {
  // From NAME=VALUE strings.
  explicit DriverVariables(const std::vector<std::string>& environment);

  std::string all;
  std::string options;
  std::vector<std::string> include_folders;

  bool operator==(const DriverVariables&) const = default;
};

}  // namespace bulkhead::compiler
