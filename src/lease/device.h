#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lease/folder.h"
#include "lease/record.h"

namespace bulkhead::lease {

// The properties of a device that identify and select it.
struct Device {
  std::string id;  // From assign_ids().
  std::string name;
  std::string type;  // "cpu", "gpu", "accelerator" or "custom".
  std::string platform;
  std::string uuid;  // In the usual form, with dashes; empty if unknown.
  std::string pci;   // "0000:3b:00.0"; empty if unknown.

  std::string model;  // Equal for devices of one driver that a program cannot tell apart by their results.

  // Otherwise its id depends on which of the identical devices a process can see.
  bool has_stable_id() const { return !uuid.empty() || !pci.empty(); }
  Resource resource() const { return resource_named(id); }
  // The resource to lease in order to be the one process that may use an exclusive-mode device.
  Resource sole_use() const { return resource_named("sole " + id); }
};

std::string uuid_text(std::span<const std::uint8_t, 16> bytes);

// Sets the ids of one driver's devices, given in the driver's order. An id is the UUID, else the PCI address,
// else a hash of the names plus an ordinal among identical devices. It is never an index alone, because
// schedulers renumber devices.
void assign_ids(std::span<Device> devices);

// Whether --select admits the device. An empty list admits every device.
bool is_selected(const Device& device, std::span<const std::string> selectors);

// The devices that --devices may hand out. Without selectors, a node that has a GPU hands out no CPU.
std::vector<Device> eligible(std::span<const Device> devices, std::span<const std::string> selectors);

// The library's name without its folder and version, so that every copy of a driver has the same name.
std::string driver_name(const std::string& library);
// The resource to lease in order to load that driver under --turns.
Resource turn_on(const std::string& library);
// Who is in the way of that turn now; nothing if it is free.
std::optional<std::string> obstacle_to_turn(const Folder& folder, const std::string& library);

// A driver's device list is saved for the times when it cannot be probed: it admits one process, and another
// has it loaded.
void save_inventory(const Folder& folder, const std::string& library, std::span<const Device> devices);
std::optional<std::vector<Device>> last_inventory(const Folder& folder, const std::string& library);

}  // namespace bulkhead::lease
