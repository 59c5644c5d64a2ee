#pragma once

#include <string>

#include "frontend/body_writer.h"

namespace bulkhead::frontend {

// The statements of the writer's function, written so that all work-items of a group reach every collective.
//
// A barrier that only some reach would crash or hang the driver before it could be reported. So a work-item
// that does not take a branch, or has left a loop or the function, becomes idle. It then follows the others
// from one collective to the next, and skips all else. A collective at which some are idle and some are not
// has diverged.
std::string in_lockstep(BodyWriter& writer);

}  // namespace bulkhead::frontend
