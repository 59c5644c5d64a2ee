#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

// What /proc says of other processes.
namespace bulkhead::os {

std::vector<pid_t> all_processes();

// What follows "NAME:" in its status. Empty if there is no such process.
std::string process_status(pid_t pid, const std::string& name);

bool has_ended(pid_t pid);
// By a signal, and not by a debugger.
bool is_stopped(pid_t pid);

// 0 if there is none.
pid_t parent_of(pid_t pid);
// A process counts as being under itself.
bool is_under(pid_t pid, pid_t ancestor);

}  // namespace bulkhead::os
