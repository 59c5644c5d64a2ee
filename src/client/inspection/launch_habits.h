#pragma once

#include <cstddef>
#include <optional>
#include <set>

#include "base/os/clock.h"
#include "base/report/totals.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"

namespace bulkhead::inspection {

// Gathers the evidence for the advice of --summary on launches: small work-groups, and a wait after each.
class LaunchHabits {
 public:
  // It may let go of the lock.
  void enqueueing(const model::Queue& queue, const model::CommandDesc& desc);
  void waiting() { waiting_since_ = os::Clock::now(); }
  void waited();

 private:
  void ask_for_preference(const model::Queue& queue, const model::CommandDesc& desc,
                          const report::LaunchKind& kind);

  std::set<report::LaunchKind> asked_;
  std::size_t commands_since_wait_ = 0;
  std::optional<report::LaunchKind> latest_;  // If the latest command was a launch.
  std::optional<os::Clock::time_point> waiting_since_;
  std::optional<os::Clock::duration> lone_wait_;  // It was needless if a launch comes next.
};

}  // namespace bulkhead::inspection
