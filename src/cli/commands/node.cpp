#include "cli/commands/node.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "cli/commands/environment.h"
#include "cli/commands/installation.h"
#include "client/model/replay/device_probe.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/discovery.h"
#include "client/supervisor/gpu_modes.h"
#include "client/supervisor/placement.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/references.h"
#include "lease/device.h"
#include "lease/failed_devices.h"
#include "lease/folder.h"
#include "lease/holder.h"
#include "lease/lease.h"
#include "lease/record.h"
#include "lease/table.h"

namespace bulkhead::cli {
namespace {

void probe_failed_devices(const lease::Folder& folder, const supervisor::Driver& driver) {
  for (std::uint32_t platform = 0; platform < driver.inventory.platforms.size(); ++platform) {
    for (std::uint32_t place = 0; place < driver.inventory.platforms[platform].devices.size(); ++place) {
      const supervisor::RootDevice device{driver.library, platform, place};
      if (lease::failure_of(folder, device.identity()) && supervisor::is_visible(device.identity()) &&
          supervisor::is_available(driver.library, device.path()))
        model::probe_device(device);
    }
  }
}

// Any driver may be one that admits a single process, so each is probed under --turns. If another process has
// a driver's turn, its saved inventory is used where there is one.
std::vector<DeviceStatus> list_devices(const settings::Settings& settings, const lease::Folder& folder) {
  for (const settings::Setting& setting : settings::table()) {
    if (setting.scope == settings::Scope::kWrapper) set_setting(setting.name, "");
  }
  set_setting("turns", "1");
  set_setting("wait", settings::to_text(settings.probe_timeout));

  const std::vector<std::string> libraries = settings::real_drivers(settings);
  std::vector<std::string> to_probe = libraries;
  std::erase_if(to_probe, [&](const std::string& library) {
    return lease::obstacle_to_turn(folder, library) && lease::last_inventory(folder, library);
  });
  std::map<std::string, std::vector<lease::Device>> probed;
  for (const supervisor::Driver& driver : probe_drivers(folder, to_probe))
    probed[driver.library] = supervisor::identities_of(driver.inventory);

  std::vector<DeviceStatus> statuses;
  for (const std::string& library : libraries) {
    const bool fresh = probed.contains(library);
    for (const lease::Device& device :
         fresh ? probed[library]
               : lease::last_inventory(folder, library).value_or(std::vector<lease::Device>())) {
      if (lease::is_selected(device, settings.select)) statuses.push_back({device, library, !fresh});
    }
  }
  for (const lease::FailedDevice& failed : lease::failed_devices(folder)) {
    const auto is_it = [&](const DeviceStatus& status) { return status.device.id == failed.device.id; };
    const bool has_its_driver =
        std::ranges::count(libraries, lease::driver_name(failed.driver), lease::driver_name) != 0;
    if (has_its_driver && lease::is_selected(failed.device, settings.select) &&
        std::ranges::none_of(statuses, is_it))
      statuses.push_back({failed.device, failed.driver, true});
    for (DeviceStatus& status : statuses) {
      if (is_it(status)) status.failure = failed.because;
    }
  }
  return statuses;
}

void add_leases(DeviceStatus& status, const std::vector<lease::Entry>& entries,
                const std::set<lease::Ticket>& stuck) {
  bool exclusive = false;
  bool is_stuck = false;
  for (const lease::Entry& entry : entries) {
    const lease::Record& record = entry.record;
    if (!record.names(status.device.resource()) && !record.names(status.device.sole_use()) &&
        !record.names(lease::turn_on(status.driver)))
      continue;
    if (record.pid == getpid() && record.purpose == lease::Purpose::kTurn) continue;  // Our own probe.
    if (record.holding == 0) {
      status.queue.push_back(record);
      continue;
    }
    exclusive |= record.capacity == 1;
    is_stuck |= stuck.contains(record.ticket);
    const auto is_same_holder = [&](const lease::Record& other) {
      return other.owner == record.owner ||
             (other.pid == record.pid && other.pid_namespace == record.pid_namespace);
    };
    if (std::ranges::none_of(status.holders, is_same_holder)) status.holders.push_back(record);
  }
  status.state = is_stuck ? "stuck" : exclusive ? "exclusive" : status.holders.empty() ? "free" : "shared";
}

}  // namespace

std::vector<supervisor::Driver> probe_drivers(const lease::Folder& folder,
                                              const std::vector<std::string>& libraries) {
  use_installed_workers();
  std::vector<supervisor::Driver> drivers = supervisor::discover(libraries);
  for (const supervisor::Driver& driver : drivers) {
    probe_failed_devices(folder, driver);
    supervisor::Pool::instance().dismiss_idle(driver.library);
  }
  return drivers;
}

void require_reference(const settings::Settings& settings) {
  if (settings.verify_on.empty()) return;
  use_installed_workers();
  supervisor::find_references(supervisor::discover(settings::real_drivers(settings)));
  supervisor::Pool::instance().drop_all_idle();
}

std::vector<DeviceStatus> device_statuses(const settings::Settings& settings) {
  const lease::Folder folder(settings.lease_dir);
  std::vector<DeviceStatus> statuses = list_devices(settings, folder);
  const lease::Table table(folder);
  std::set<lease::Ticket> stuck;
  for (const lease::Entry& entry : lease::stuck_entries(table)) stuck.insert(entry.record.ticket);
  const std::vector<lease::Entry> entries = table.entries();
  const supervisor::GpuUsers users;
  for (DeviceStatus& status : statuses) {
    add_leases(status, entries, stuck);
    if (status.holders.empty()) status.outsider = users.pid_on(status.device);
    if (status.outsider) status.state = "exclusive";
    if (!status.failure.empty()) status.state = "failed";
  }
  return statuses;
}

}  // namespace bulkhead::cli
