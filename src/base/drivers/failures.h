#pragma once

#include <string>
#include <string_view>

#include "base/drivers/profile.h"

// Each vendor's way of failing, in words for a report. An empty result means that there is nothing to add.
namespace bulkhead::drivers {

// For a driver that goes on running, and fails its calls.
std::string explain_errors(const Profile& profile);

// For a driver with kAbortsOnKernelFault: what its abort means in general, and what it means after the driver
// has written `line` to stderr.
std::string explain_abort();
std::string explain_abort(std::string_view line);

}  // namespace bulkhead::drivers
