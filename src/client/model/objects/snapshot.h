#pragma once

#include <cstddef>
#include <functional>
#include "base/state/blob.h"
#include "base/state/context.h"
#include "client/model/objects/compartment.h"

namespace bulkhead::model {

// A context's objects as they are now, without their contents.
state::Context describe(const Compartment& compartment);

// With their contents. The context must be live, with nothing in flight. Throws as Replayer does, and
// whatever `new_blob` does, or `between_parts`, which is told the size of each part of a few megabytes.
state::Context snapshot(Compartment& compartment, const state::BlobMaker& new_blob,
                        const std::function<void(std::size_t)>& between_parts);

}  // namespace bulkhead::model
