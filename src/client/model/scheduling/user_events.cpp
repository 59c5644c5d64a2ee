#include "client/model/scheduling/user_events.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "base/os/clock.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/model/scheduling/event.h"

namespace bulkhead::model {
namespace {

// A marker on an out-of-order queue has no links to the commands before it, so any of those counts.
bool holds_back(Event& user_event, Event& awaited) {
  const Command* const target = awaited.as_command();
  if (target == nullptr) return &awaited == &user_event;
  const bool is_fence = target->type() == CL_COMMAND_MARKER || target->type() == CL_COMMAND_BARRIER;
  std::vector<Command*> reached = CommandGraph::waiters_of(user_event);
  std::set<const Command*> seen;
  while (!reached.empty()) {
    Command& command = *reached.back();
    reached.pop_back();
    if (&command == target ||
        (is_fence && &command.queue() == &target->queue() && command.id() < target->id()))
      return true;
    if (seen.insert(&command).second)
      CommandGraph::for_each_dependent(command, [&](Command& dependent) { reached.push_back(&dependent); });
  }
  return false;
}

}  // namespace

UserEvents::Wait::Wait(UserEvents& events, Event& awaited) : events_(events) {
  if (events.empty()) return;
  awaited_ = &awaited;
  since_ = os::Clock::now();
  events.waits_.push_back(this);
}

std::optional<UserEvents::Stuck> UserEvents::judge(const Wait& wait) const {
  const auto found =
      std::ranges::find_if(unset_, [&](Event* event) { return holds_back(*event, *wait.awaited_); });
  if (found == unset_.end()) return std::nullopt;
  return Stuck{os::Clock::now() - wait.since_, (*found)->made_at()};
}

std::optional<UserEvents::Stuck> UserEvents::stuck_wait() const {
  for (const Wait* wait : waits_) {
    if (std::optional<Stuck> stuck = judge(*wait)) return stuck;
  }
  return std::nullopt;
}

std::optional<UserEvents::Stuck> UserEvents::take_wait_stuck_for(os::Clock::duration limit) {
  for (Wait* wait : waits_) {
    if (wait->is_reported_ || os::Clock::now() - wait->since_ < limit) continue;
    std::optional<Stuck> stuck = judge(*wait);
    wait->is_reported_ = stuck.has_value();
    if (stuck) return stuck;
  }
  return std::nullopt;
}

}  // namespace bulkhead::model
