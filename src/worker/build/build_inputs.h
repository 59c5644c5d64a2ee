#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cache/key.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"

// What a build reads besides its recipe: whether that is still the same, and keys that stand for it.
namespace bulkhead::worker {

// As __DATE__ would spell it.
std::string date_of_today();

// Whether a build now would read the same.
bool are_current(const std::vector<state::Inputs>& inputs);

// Of a step's source, options and variables, on the devices with that `identity`.
cache::Key key_of_step(const std::string& source, const state::BuildStep& step,
                       std::span<const std::string> identity);
// Adds the files by the names that the build gave them, so that a job keeps its keys when it moves to another
// folder.
cache::Key with_inputs(cache::Key key, const state::Inputs& inputs);

// Inputs with a hash in place of each text, for the cache.
struct Manifest {
  static Manifest of(state::Inputs inputs);
  // The inputs of a build in that directory, if it would read the same now.
  std::optional<state::Inputs> find_in(const std::string& directory) const;

  state::Inputs hashed;
  BULKHEAD_FIELDS(hashed)
};

}  // namespace bulkhead::worker
