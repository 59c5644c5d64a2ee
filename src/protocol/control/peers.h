#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/progress.h"

// Requests to other processes' endpoints, all at once. One that ends meanwhile counts as done. All but the
// last throw std::runtime_error, whose text names the process that refused and says why, or Cancelled.
namespace bulkhead::control {

void check_all(std::span<const Endpoint> peers, const Progress& progress);
// All or none: if this throws, or this process is killed, those that were suspended come back by themselves.
// False if all had that hold already.
bool suspend_all(std::span<const Endpoint> peers, const std::string& hold, const Progress& progress);
// False if none had that hold.
bool resume_all(std::span<const Endpoint> peers, const std::string& hold, const Progress& progress);

// For any other request. Returns the texts of the answers that say it was done.
std::vector<std::string> request_all(std::span<const Endpoint> peers, std::string_view kind,
                                     const std::string& text = {});

// Nothing if the process has ended. If it is stopped or silent, the state says so.
std::optional<Status> status_of(const Endpoint& peer);

}  // namespace bulkhead::control
