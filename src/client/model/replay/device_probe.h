#pragma once

#include <cstdint>
#include <string>

#include "client/supervisor/placement.h"

namespace bulkhead::model {

// What a probe has found out about a device.
struct DeviceHealth {
  // Unknown if the device is busy or full, or has no compiler.
  enum class Verdict : std::uint8_t { kWorks, kFailed, kUnknown };
  Verdict verdict = Verdict::kUnknown;
  std::string because;
};

// Runs one small kernel on a new worker, and checks its result. Marks the device as failed for the node, or
// removes that mark.
DeviceHealth probe_device(const supervisor::RootDevice& device);

}  // namespace bulkhead::model
