#pragma once

#include <string>
#include <vector>

namespace bulkhead::settings {

// A BULKHEAD_ variable that has a value, but means nothing to Bulkhead. It may be a mistyped setting, or a
// script's own variable, so it gets a warning and stops nothing.
struct UnknownVariable {
  std::string name;

  std::string warning() const;
};

// Those in this process's environment, except the ones that an enclosing command has warned about.
std::vector<UnknownVariable> unknown_variables();

}  // namespace bulkhead::settings
