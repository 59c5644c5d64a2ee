#pragma once

#include <cstdint>
#include <string>

#include "protocol/control/suspension.h"

namespace bulkhead::cli {

// Exports a new identity, which marks all of the job's leases as preemptible, and returns it.
std::uint64_t declare_preemptible();

// Starts a thread that suspends that job whenever an ordinary one needs its devices. It then queues behind
// that job.
void step_aside_on_demand(std::uint64_t job, const std::string& lease_dir, control::Suspension& suspension);

}  // namespace bulkhead::cli
