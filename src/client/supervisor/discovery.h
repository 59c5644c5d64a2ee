#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {

// A driver that loaded, with its platforms and devices.
struct Driver {
  std::string library;
  wire::Inventory inventory;
};

// The result of loading one driver in a worker and asking for its devices.
struct Probe {
  enum class Result : std::uint8_t { kAnswered, kRefused, kCrashed, kHung, kNoWorker, kNotAdmitted };

  Result result = Result::kAnswered;
  wire::Inventory inventory;
  std::string failure;  // As a clause.
  std::string cure;     // For a hang.
};

// Each in a worker of its own, all at once. The workers stay for a while as spares.
std::vector<Probe> probe_all(const std::vector<std::string>& libraries);

// Probes each real driver. One that is missing, crashes or hangs is named on stderr and left out. Throws for
// a bad setting.
std::vector<Driver> discover();
std::vector<Driver> discover(const std::vector<std::string>& libraries);

// Those that this process may see on one platform of a driver that has been catalogued.
std::vector<wire::DevicePath> visible_devices(const Driver& driver, std::uint32_t platform);

}  // namespace bulkhead::supervisor
