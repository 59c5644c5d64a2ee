#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection_source.h"
#include "lease/device.h"
#include "lease/lease.h"
#include "lease/record.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {

// Names a device that is not a sub-device, by its place in the catalog.
struct RootDevice {
  std::string library;
  std::uint32_t platform = 0;
  std::uint32_t place = 0;

  auto operator<=>(const RootDevice&) const = default;
  wire::DevicePath path() const;
  const lease::Device& identity() const;
};

// Maps each of the program's device handles to the device that stands behind it. That is the handle's own
// device, until a resumption or a failover moves it to another of the same model. Any thread may use it.
class Placement {
 public:
  static Placement& instance() { return os::per_process<Placement>(); }

  RootDevice of(const RootDevice& handle);
  wire::DevicePath of(const std::string& library, wire::DevicePath handle);
  // Notes that they are in use.
  WorkerKey for_context(WorkerKey key);

  // Moves to the devices that the enclosing job holds now, once it is not suspended.
  void follow_job(const std::function<void()>& check_cancelled);
  // Outside a job: queues for a device for each handle, and moves there. `waiting` has the request's
  // callbacks.
  std::vector<Reservation> choose_afresh(const std::set<RootDevice>& handles, const lease::Request& waiting);
  // Moves the handle to a device that is not among `failed`, and waits for one as --wait says. Nothing if the
  // program may use no other.
  std::optional<Reservation> move_off(const RootDevice& handle, const std::set<RootDevice>& failed);

 private:
  RootDevice current(const RootDevice& handle) const REQUIRES(mutex_);
  std::optional<Reservation> replace_in_job(const RootDevice& leaving, std::vector<RootDevice> spares);

  os::Mutex mutex_;
  std::map<RootDevice, RootDevice> moved_ GUARDED_BY(mutex_);
  std::set<RootDevice> used_ GUARDED_BY(mutex_);  // Handles that have had a context.
  std::optional<std::vector<lease::Resource>> held_by_job_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::supervisor
