#include "client/model/runtime/failover.h"

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "client/model/replay/device_probe.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection_source.h"
#include "client/supervisor/placement.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

using supervisor::Placement;
using supervisor::RootDevice;

// Lets only one context of the process fail over at a time.
struct FailoverLock {
  os::Mutex mutex;
};

bool move_to_healthy_spare(const RootDevice& handle) {
  Placement& placement = Placement::instance();
  for (std::set<RootDevice> failed; failed.insert(placement.of(handle)).second;) {
    const std::optional<supervisor::Reservation> reservation = placement.move_off(handle, failed);
    if (!reservation) return false;
    if (probe_device(placement.of(handle)).verdict != DeviceHealth::Verdict::kFailed) return true;
  }
  return false;
}

Failover leave_if_failed(const RootDevice& handle, const RootDevice& device, Leave leave) {
  const DeviceHealth health = probe_device(device);
  const bool has_failed = health.verdict == DeviceHealth::Verdict::kFailed;
  if (!has_failed && leave == Leave::kIfProbeFails) return {};
  const std::string what = "device " + device.identity().id +
                           (has_failed ? " has failed (" + health.because + ")" : " keeps failing");
  // Another context may have moved the handle already.
  if (Placement::instance().of(handle) == device && !move_to_healthy_spare(handle))
    return {Failover::Result::kNoSpare, what + ", and the job can get no other of its model"};
  return {Failover::Result::kMoved,
          what + ", and " + Placement::instance().of(handle).identity().id + " takes its place"};
}

}  // namespace

Failover fail_over(const supervisor::WorkerKey& key, std::span<const wire::DevicePath> was_on, Leave leave) {
  const os::MutexLock one_at_a_time(os::per_process<FailoverLock>().mutex);
  Failover all;
  for (std::size_t index = 0; index < key.context.devices.size(); ++index) {
    const wire::DevicePath& path = key.context.devices[index];
    const RootDevice handle{key.library, path.platform, path.device};
    const RootDevice device = was_on.empty() ? Placement::instance().of(handle)
                                             : RootDevice{key.library, path.platform, was_on[index].device};
    Failover one = leave_if_failed(handle, device, leave);
    if (one.result == Failover::Result::kNoSpare) return one;
    if (one.result == Failover::Result::kMoved)
      all = {one.result, all.what + (all.what.empty() ? "" : "; ") + one.what};
  }
  return all;
}

}  // namespace bulkhead::model
