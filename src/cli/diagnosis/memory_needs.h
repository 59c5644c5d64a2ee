#pragma once

#include <cstdint>
#include <string>

#include "base/state/launch.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::diagnosis {

// Whether a launch asks for more private or local memory than a device has. Drivers may crash on that, and
// Oclgrind has no such limits.
struct MemoryNeeds {
  std::string excess;  // A clause, if it does for certain.
  std::string doubt;   // Advice, if it may.
};

// `local_limit` is the device's, or zero if that is not known.
MemoryNeeds memory_needs_of(const checks::Kernel& kernel, const state::Launch& launch,
                            std::uint64_t local_limit);

}  // namespace bulkhead::diagnosis
