#include "client/model/objects/compartment.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/drivers/traits.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/model/base/demands.h"
#include "client/model/objects/device.h"
#include "client/model/objects/object.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

supervisor::WorkerKey worker_key_for(const Devices& devices, state::Properties properties) {
  supervisor::WorkerKey key{
      devices.front()->platform().library,
      {.properties = std::move(properties), .profiles_all_queues = report::is_timing_commands()}};
  for (const auto& device : devices) key.context.devices.push_back(device->path());
  return key;
}

}  // namespace

Compartment::Compartment(Devices devices, state::Properties driver_properties)
    : devices_(std::move(devices)), key_(worker_key_for(devices_, std::move(driver_properties))) {
  set_checks(settings::checks());
  for (const auto& device : devices_) profile_.add(device->identity());
  const auto is_integrated = [](const auto& device) {
    return wire::value_in<cl_bool>(device->answers(), CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
  };
  shares_host_memory_ =
      profile_.has(drivers::kUsesHostMemory) || std::ranges::all_of(devices_, is_integrated);
}

void Compartment::set_checks(const settings::Checks& checks) {
  key_.context.checks = checks;
  key_.context.guard_zones = has_guard_zones(checks);
}

void Compartment::set_context(Context* context) {
  context_ = context;
  if (context == nullptr) on_closed();
}

Compartment::Listing Compartment::add(Resource& resource) {
  on_added(resource);
  return resources_.insert(resources_.end(), &resource);
}

void Compartment::remove(Listing listing) {
  const state::Id id = (*listing)->id();
  resources_.erase(listing);
  try {
    if (supervisor::Connection* live = binding_.connection())
      live->post(wire::Release{.id = id, .is_unused = true});
    if (Binding::Parked* parked = binding_.parked()) parked->released.push_back(id);
    on_removed(id);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the real object only lives longer.
  }
}

}  // namespace bulkhead::model
