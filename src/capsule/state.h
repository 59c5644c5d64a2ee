#pragma once

#include <map>
#include <vector>

#include "base/state/context.h"
#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"

// Converts between a context's state and a capsule's launch, which is that state as the file format has it.
namespace bulkhead::capsule {

// A launch with all its contents omitted, and the context's objects that have them.
struct LaunchOutline {
  Launch launch;
  std::map<MemoryIndex, state::Object> sources;
};

// Picks out of a context what one launch uses. `takes_buffer` says which parameters are buffers. Throws Error
// if a capsule cannot hold the launch.
LaunchOutline outline_of(const state::Context& context, const state::Launch& launch,
                         const std::vector<bool>& takes_buffer);

state::Shape shape_of(const Image& image);

struct LaunchState {
  state::Context context;  // The capsule's buffers come first, in its order. It has no program.
  state::Launch launch;
};

// The result points into the contents of `launch`, which must outlive it. Omitted contents are null.
LaunchState to_state(const Launch& launch);

}  // namespace bulkhead::capsule
