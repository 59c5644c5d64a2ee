#pragma once

#include <sys/types.h>

#include <vector>

// What /proc says of the tree of processes.
namespace bulkhead::control {

// 0 if there is none.
pid_t parent_of(pid_t pid);
// A process counts as being under itself.
bool is_under(pid_t pid, pid_t ancestor);
// By a signal, and not by a debugger.
bool is_stopped(pid_t pid);
std::vector<pid_t> stopped_descendants();

}  // namespace bulkhead::control
