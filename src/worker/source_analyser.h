#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cache/key.h"
#include "checks/analysis.h"
#include "state/recipe.h"
#include "worker/macro_probe.h"
#include "worker/real_context.h"

namespace bulkhead::worker {

// A recipe's source, with the step that compiled it.
struct Compilation {
  state::Recipe recipe;
  state::BuildStep step;
};

// The units that a recipe is made of, through links and through binaries whose source is remembered. Throws
// std::runtime_error, with the reason, if one has no source.
std::vector<Compilation> compilations_of(const state::Recipe& recipe);

// Has the front end read source as this context's driver does. Any thread may use it.
class SourceAnalyser {
 public:
  using Wanted = checks::Wanted;

  // `identity` is that of the context's devices.
  SourceAnalyser(const RealContext& context, const std::vector<std::string>& identity)
      : context_(context), identity_(identity), probe_(context) {}

  // A failure of any kind is in the result's `error`.
  checks::Analysis analyse(const std::vector<Compilation>& compilations, Wanted wanted);

 private:
  checks::Analysis run(const std::vector<Compilation>& compilations, Wanted wanted);
  std::optional<cache::Key> key_for(const std::vector<Compilation>& compilations, Wanted wanted) const;

  const RealContext& context_;
  const std::vector<std::string>& identity_;
  MacroProbe probe_;
};

}  // namespace bulkhead::worker
