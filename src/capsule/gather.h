#pragma once

#include <vector>

#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"

// Takes from a live context what a capsule needs. Each function throws Error if a capsule cannot hold that.
namespace bulkhead::capsule {

// The recipe as that device built it, with copies of the files that it includes. Those keep their places
// relative to each other, and the -I options point at them. If not all are known, the -I options stay as
// well.
Program gather_program(const state::Recipe& recipe, state::DeviceIndex device);

// Gives `capsule` the launch and the objects that it uses. `takes_buffer` says which parameters are buffers.
void gather_launch(Capsule& capsule, const state::Context& context, state::Launch launch,
                   const std::vector<bool>& takes_buffer);

}  // namespace bulkhead::capsule
