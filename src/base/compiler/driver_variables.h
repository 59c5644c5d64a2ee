#pragma once

#include <string>
#include <string_view>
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

// Whether a driver may read this NAME=VALUE as it loads, or as it makes a context. Any unknown one may.
bool may_affect_driver(std::string_view entry);

}  // namespace bulkhead::compiler
