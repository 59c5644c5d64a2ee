#pragma once

#include <span>
#include <string>
#include <vector>

#include "supervisor/fault.h"
#include "supervisor/held_leases.h"
#include "wire/requests.h"

// What this process may use of the node's devices. Whatever asks for a permit may wait, as --wait says, and
// throws NotAdmitted after a line on stderr that names the holder.
namespace bulkhead::supervisor {

using DevicePaths = std::span<const wire::DevicePath>;

// A new context is refused a busy device. One that the program already has waits for it.
// So does a replay that may end in a fault, which also needs a worker that serves no other context.
enum class Need : std::uint8_t { kNew, kExistingContext, kReplay };

// Has been explained on stderr.
class NotAdmitted : public Error {
 public:
  NotAdmitted() : Error(CL_DEVICE_NOT_AVAILABLE) {}
};

// Whether --select or an enclosing --devices may hide devices. Platforms that show none are then hidden too.
bool is_narrowed();

// Whether --select and an enclosing --devices let the program see it.
bool is_visible(const std::string& library, const wire::DevicePath& device);

// For CL_DEVICE_AVAILABLE: whether a new context would get it now. A turn does not count, as it is waited
// for.
bool is_available(const std::string& library, const wire::DevicePath& device);

// Whether contexts on these devices must all live in the driver's one worker.
bool needs_one_worker(const std::string& library, DevicePaths devices);

// Shared leases, or the job's own.
std::vector<LeaseGrant> leases_to_share(const std::string& library, DevicePaths devices, Need need);

// For those devices that admit one process, unless `worker` is that process already. It may be null.
std::vector<LeaseGrant> leases_for_sole_use(const std::string& library, DevicePaths devices, Need need,
                                            const Worker* worker);

// Under --turns, what a new worker needs before it loads the driver.
std::vector<LeaseGrant> leases_to_load(const std::string& library);

}  // namespace bulkhead::supervisor
