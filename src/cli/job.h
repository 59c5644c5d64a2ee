#pragma once

#include <span>

#include "settings/settings.h"

namespace bulkhead::cli {

// Waits for the devices that --devices asks for, and exports the job's identity in the environment. This
// process and its descendants then hold the lease. Throws a Failure with status 75 if --wait runs out.
void lease_devices(const settings::Settings& settings, std::span<char*> program);

}  // namespace bulkhead::cli
