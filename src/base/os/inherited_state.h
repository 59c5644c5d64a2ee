#pragma once

#include <string>

namespace bulkhead::os {

// What a child of this thread would inherit, apart from the environment: its user, limits, cores, control
// group, namespaces and working directory. Equal texts mean children that are alike.
std::string inherited_state();

}  // namespace bulkhead::os
