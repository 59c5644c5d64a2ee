#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "client/supervisor/connection_source.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// The result of fail_over().
struct Failover {
  enum class Result : std::uint8_t { kNotNeeded, kMoved, kNoSpare };
  Result result = Result::kNotNeeded;
  std::string what;  // As a clause: which device failed, and what has taken its place.
};

enum class Leave : std::uint8_t { kIfProbeFails, kRegardless };

// Moves a context's device handles off the devices that have failed, each to one that passes a probe. The
// program's other contexts follow when they next need a worker. `was_on` are the devices of the worker that
// it has lost, if any.
Failover fail_over(const supervisor::WorkerKey& key, std::span<const wire::DevicePath> was_on, Leave leave);

}  // namespace bulkhead::model
