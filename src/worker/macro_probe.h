#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/mutex.h"
#include "state/recipe.h"
#include "worker/real_context.h"

namespace bulkhead::worker {

// Asks the driver's compiler what some macros stand for, by building and running a kernel that spells them
// out. Any thread may use it.
class MacroProbe {
 public:
  using Answers = std::map<std::string, std::optional<std::string>>;

  explicit MacroProbe(const RealContext& context) : context_(context) {}

  // All that is known under the options and variables of that build, with at least `names`. Throws
  // DriverError.
  Answers ask(const state::BuildStep& step, const std::vector<std::string>& names);

 private:
  Answers run(const state::BuildStep& step, const std::vector<std::string>& names) const;

  const RealContext& context_;
  os::Mutex mutex_;
  std::map<std::string, Answers> known_ GUARDED_BY(mutex_);  // By options and variables.
};

}  // namespace bulkhead::worker
