#pragma once

#include <memory>

#include "model/runtime/recovery_policy.h"
#include "model/runtime/runtime.h"

namespace bulkhead::recovery {

// Journals the context, and after a fault replays it or says why it is lost.
std::unique_ptr<model::RecoveryPolicy> make_policy(model::Runtime& runtime);

}  // namespace bulkhead::recovery
