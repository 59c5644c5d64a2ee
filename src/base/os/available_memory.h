#pragma once

#include <cstddef>

namespace bulkhead::os {

// The bytes that this process could still take before the node, or one of its cgroups, ran out.
std::size_t available_memory();

// YARN ends a container by the sum of its processes' sizes, and tells it no limit.
bool is_in_yarn_container();

}  // namespace bulkhead::os
