#pragma once

#include <sys/types.h>

#include <vector>

#include "base/os/clock.h"

// Whoever reads a program's pipe waits until all have closed it, so a wrapper must let go of those it got.
namespace bulkhead::cli {

// Stdin, stdout, and the other inherited pipes and sockets but for stderr.
std::vector<int> inherited_streams();

// Gives up a stderr that is a pipe or a socket, once the program has. Returns when to ask again.
os::Timeout close_stderr_after(pid_t program);

}  // namespace bulkhead::cli
