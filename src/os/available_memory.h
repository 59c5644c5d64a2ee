#pragma once

#include <cstddef>

namespace bulkhead::os {

// The bytes that this process could still take before the node, or one of its cgroups, ran out.
std::size_t available_memory();

}  // namespace bulkhead::os
