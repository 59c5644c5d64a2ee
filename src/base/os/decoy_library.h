#pragma once

#include <string>

namespace bulkhead::os {

// From now on, dlopen(name) in this process gives a library with no code and no symbols, unless it has given
// the real one before. Throws if the decoy cannot be loaded. It takes one descriptor for good.
void load_decoy_library(const std::string& name);

}  // namespace bulkhead::os
