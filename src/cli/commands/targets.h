#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "cli/commands/command.h"
#include "protocol/control/endpoint.h"

// Finds what a user means by a pid.
namespace bulkhead::cli {

Option pid_option();

// Throws unless it is the pid of a process of this user's, or this is root.
pid_t parse_pid(const std::string& text);

// Those of that process and its descendants. If they are all of a job's programs, or that job is suspended,
// its wrapper and all that is under it.
std::vector<control::Endpoint> endpoints_for(pid_t pid);
// The same, but throws if there are none.
std::vector<control::Endpoint> require_endpoints_for(pid_t pid);

// Leaves out those that a wrapper among them looks after.
std::vector<control::Endpoint> outermost_of(std::span<const control::Endpoint> endpoints);

}  // namespace bulkhead::cli
