#pragma once

#include <chrono>
#include <filesystem>
#include <stop_token>
#include <string>

#include "protocol/checks/analysis.h"

namespace bulkhead::checks {

// Runs bulkhead-frontend, which is in `folder`. A failure of any kind is in the result's `error`.
Analysis run_front_end(const std::filesystem::path& folder, const Job& job,
                       std::chrono::nanoseconds time_limit, const std::stop_token& stop = {});

// Changes whenever that program does.
std::string front_end_identity(const std::filesystem::path& folder);

}  // namespace bulkhead::checks
