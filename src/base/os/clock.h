#pragma once

#include <chrono>
#include <optional>

namespace bulkhead::os {

using Clock = std::chrono::steady_clock;
using Timeout = std::optional<Clock::duration>;  // Empty for no limit.

}  // namespace bulkhead::os
