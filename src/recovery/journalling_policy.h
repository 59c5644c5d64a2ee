#pragma once

#include <memory>

#include "model/recovery_policy.h"

namespace bulkhead::recovery {

// Journals the compartment, and after a fault replays it or says why it is lost.
std::unique_ptr<model::RecoveryPolicy> make_policy(model::Compartment& compartment);

}  // namespace bulkhead::recovery
