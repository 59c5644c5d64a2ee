#pragma once

#include <atomic>
#include <memory>

#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/verifier.h"

// Runs launches a second time, for --verify and --verify-on.
namespace bulkhead::verification {

// Null without those flags.
std::unique_ptr<model::Verifier> make_verifier(model::Runtime& runtime);

// How many contexts may verify their next launch, whose report would need its host stack.
inline std::atomic<int> contexts_taping{0};
inline bool wants_stacks() { return contexts_taping.load(std::memory_order_relaxed) != 0; }

// Verifies what is left, and says the closing line. Call it with no lock held.
void finish_at_exit();

}  // namespace bulkhead::verification
