#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "protocol/control/channel.h"

// Every program, and every wrapper that has something to suspend, listens on an abstract socket. That leaves
// no file behind, and the kernel's list of sockets is the list of what is running.
namespace bulkhead::control {

enum class Role : std::uint8_t { kProgram, kWrapper };

// Is called only for this process's user or root, and for the totals of a descendant that has changed its
// user. A request that may wait for the device has a thread of its own, and others must be answered soon.
using Handler = std::function<void(const Channel&, const Message& request)>;

// Listens from now until the process ends, and returns the address. `job` is the owner of the enclosing job's
// lease, or 0. While there is no descriptor to be had, it keeps trying. Throws if no thread can be started.
std::string serve(Role role, std::uint64_t job, Handler handler);

// A program or wrapper that listens on a control socket.
struct Endpoint {
  std::string address;
  Role role = Role::kProgram;
  std::uint64_t job = 0;
  pid_t pid = 0;
  uid_t uid = 0;
};

// This user's, or for root all, in the order of their pids. This process's own is left out.
std::vector<Endpoint> endpoints();

}  // namespace bulkhead::control
