#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/cache/key.h"
#include "base/os/mutex.h"
#include "base/state/recipe.h"
#include "worker/build/readings.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Asks the driver's compiler what some macros and tests stand for, by building and running a kernel that
// spells them out. Any thread may use it.
class MacroProbe {
 public:
  using Answers = std::map<std::string, std::optional<std::string>>;

  // `identity` is that of the context's devices.
  MacroProbe(const RealContext& context, const std::vector<std::string>& identity, Readings& readings)
      : context_(context), identity_(identity), readings_(readings) {}

  // All that is known under the options and variables of that build, with at least `names`. Throws
  // DriverError.
  Answers ask(const state::BuildStep& step, const std::vector<std::string>& names);
  // Has the next probe for such a build cover those names too. Returns whether any is not yet known.
  bool plan(const state::BuildStep& step, const std::vector<std::string>& names);

 private:
  cache::Key key_for(const state::BuildStep& step) const;
  Answers run(const state::BuildStep& step, const std::vector<std::string>& names) const;
  Answers without_programs_files(const state::BuildStep& step, Answers answers) const;

  const RealContext& context_;
  const std::vector<std::string>& identity_;
  Readings& readings_;
  os::Mutex mutex_;
  std::map<cache::Key, std::set<std::string>> planned_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::worker
