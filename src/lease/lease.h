#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/os/fd.h"
#include "lease/folder.h"
#include "lease/record.h"

namespace bulkhead::lease {

// Resources that a process outside Bulkhead has taken, each with a few words on who that is.
using Outsiders = std::map<Resource, std::string>;

struct Request {
  Purpose purpose = Purpose::kJob;
  std::vector<Resource> candidates;
  std::size_t count = 1;       // How many candidates are needed. All are granted at once, or none.
  std::uint32_t capacity = 1;  // 1 is exclusive, kUnlimited is shared.
  std::uint64_t owner = 0;
  std::string command;  // Shown in place of this process's own.
  std::uint64_t preemptible_job = 0;

  std::optional<std::chrono::nanoseconds> wait;     // The timeout; nullopt for none.
  std::function<void(const std::string&)> waiting;  // Called with who is in the way, when that changes.
  std::function<Outsiders()> outsiders;             // Called before each attempt to take the lease.
  std::function<void()> check_cancelled;            // Called while it waits, and may throw.
};

// The request's time ran out. what() says who is in the way: "held by pid 7 (alice: ./train)".
class Busy : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Names a lease in the table, also after its descriptor has gone to another process.
using Ticket = std::uint64_t;

struct Lease {
  os::Fd fd;  // The lease lasts until the last copy of this is closed, in whichever process.
  Ticket ticket = 0;
  std::vector<Resource> resources;
  std::size_t slot = 0;
};

// A new identity, for Request::owner.
std::uint64_t new_owner();

// Queues for a lease, and throws Busy if the time runs out. If only workers are in the way, they get a moment
// to answer even after that, because an idle worker gives up its lease when asked.
Lease acquire(const Folder& folder, const Request& request);

// Gives up the resources, though other processes have copies of the descriptor. Its record stays, marked as
// suspended.
void vacate(const Folder& folder, Lease& lease);
// As acquire(), but the result goes to a vacated lease, and so to all who have its descriptor.
void reacquire(const Folder& folder, const Request& request, Lease& lease);

// Who would be in the way of that request now; nothing if it would be granted. Takes no lease.
std::optional<std::string> obstacle(const Folder& folder, const Request& request);

// Applies `change` to a lease's record in the table. Does nothing if the lease has ended.
void update_record(const Folder& folder, Ticket ticket, const std::function<void(Record&)>& change);

}  // namespace bulkhead::lease
