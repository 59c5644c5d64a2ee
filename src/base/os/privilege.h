#pragma once

#include <chrono>

// A service may set OpenCL up as root and then give that up. Its driver would lose the same rights, so a
// HiddenChild follows the program that it serves: its users, groups, capabilities and root directory.
namespace bulkhead::os {

inline constexpr std::chrono::milliseconds kPrivilegeLookInterval{50};

// For a HiddenChild, on any thread. Capabilities belong to a thread, so call it before one opens a file for
// the program. True while there is more to lose. Ends the process if it cannot follow.
bool follow_programs_privilege();

}  // namespace bulkhead::os
