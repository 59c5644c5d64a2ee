#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/supervisor/fault.h"
#include "client/supervisor/held_leases.h"
#include "client/supervisor/worker.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/lease.h"
#include "lease/record.h"
#include "protocol/wire/requests.h"

// What this process may use of the node's devices. Whatever asks for a permit may wait, as --wait says, and
// throws NotAdmitted after a line on stderr that names the holder.
namespace bulkhead::supervisor {

using DevicePaths = std::span<const wire::DevicePath>;

// A new context is refused a busy device. One that the program already has waits for it.
// So does a replay that may end in a fault, which also needs a worker that serves no other context.
// A probe is a replay on exactly the device that it names, wherever the program's contexts have moved.
enum class Need : std::uint8_t { kNew, kExistingContext, kReplay, kProbe };

// Thrown when this process may not use a device. The reason has been written to stderr already.
class NotAdmitted : public Error {
 public:
  NotAdmitted() : Error(CL_DEVICE_NOT_AVAILABLE) {}
};

// Whether --select or an enclosing --devices may hide devices. Platforms that show none are then hidden too.
bool is_narrowed();

// Nothing if the node has no usable folder, and nobody has asked for leases. Otherwise that throws.
std::optional<lease::Folder> lease_folder();

// See lease::await_job(). Nothing outside a job.
std::optional<std::vector<lease::Resource>> devices_of_job(const std::function<void()>& check_cancelled);

// Whether --select and an enclosing --devices let the program see it. The first call waits while the job is
// suspended.
bool is_visible(const lease::Device& device);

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

// Keeps devices for this process until its workers have leases of their own.
struct Reservation {
  lease::Lease lease;
  OwnerToken token;
};

// Completes `request` with the candidates, and queues for `count` of them. Those that come first are
// preferred. Without a lease folder it gives those. Throws lease::Busy.
Reservation reserve(std::span<const lease::Device> candidates, lease::Request request);

// Under --turns, what a new worker needs before it loads the driver.
std::vector<LeaseGrant> leases_to_load(const std::string& library);

}  // namespace bulkhead::supervisor
