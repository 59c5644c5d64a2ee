#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings/settings.h"
#include "client/supervisor/discovery.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/record.h"

namespace bulkhead::cli {

// What `bulkhead devices` shows about one device.
struct DeviceStatus {
  lease::Device device;
  std::string driver;
  bool from_inventory = false;
  std::string_view state;
  std::vector<lease::Record> holders;  // One for each job or program.
  std::optional<long> outsider;        // The pid that has an exclusive-mode GPU without a lease.
  std::vector<lease::Record> queue;
  std::string failure;  // Why its state is "failed".
};

// The devices that these settings show, with their holders and waiters. Neither waits for a holder nor makes
// one give up its lease.
std::vector<DeviceStatus> device_statuses(const settings::Settings& settings);

// Loads those drivers, and ends their workers again. A device that is marked as failed, and that nobody
// holds, gets a probe that may clear it.
std::vector<supervisor::Driver> probe_drivers(const lease::Folder& folder,
                                              const std::vector<std::string>& libraries);

// Throws if --verify-on names no device. To find out, it loads the drivers.
void require_reference(const settings::Settings& settings);

}  // namespace bulkhead::cli
