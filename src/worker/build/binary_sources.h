#pragma once

#include <optional>

#include "base/state/fields.h"
#include "base/state/recipe.h"

namespace bulkhead::worker {

// Remembers the source of each binary that a program has asked for, so that a later run, which loads the
// binary from a cache of its own, can still be checked.
void remember_source(const state::Bytes& binary, const state::Recipe& recipe);

// The recipe as it would be had it come from source; nothing if the binary is not known.
std::optional<state::Recipe> recall_source(const state::Recipe& from_binaries);

}  // namespace bulkhead::worker
