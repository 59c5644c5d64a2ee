#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lease/device.h"
#include "lease/folder.h"

// The node's list of devices that have failed, which any of its users can change. A mark is only a reason to
// probe the device: whoever sees a probe pass removes it, once it no longer stands.
namespace bulkhead::lease {

struct FailedDevice {
  Device device;
  std::string driver;
  std::string because;
  bool is_flaky = false;  // It fails too seldom for a probe to see, so its mark stands for an hour.
};

void mark_failed(const Folder& folder, const FailedDevice& failed);
void unmark_failed(const Folder& folder, const Device& device);

// Why it is marked, if it is.
std::optional<std::string> failure_of(const Folder& folder, const Device& device);
// With those that their driver no longer lists.
std::vector<FailedDevice> failed_devices(const Folder& folder);

}  // namespace bulkhead::lease
