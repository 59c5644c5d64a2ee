#pragma once

#include <memory>

#include "client/model/runtime/recovery_policy.h"
#include "client/model/runtime/runtime.h"

namespace bulkhead::recovery {

// Journals the context, and after a fault replays it or says why it is lost.
std::unique_ptr<model::RecoveryPolicy> make_policy(model::Runtime& runtime);

}  // namespace bulkhead::recovery
