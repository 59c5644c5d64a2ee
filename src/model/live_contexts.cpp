#include "model/live_contexts.h"

#include <algorithm>

#include "model/context.h"
#include "model/context_lock.h"
#include "os/thread.h"
#include "settings/settings.h"

namespace bulkhead::model {
namespace {

// A context that keeps coming back is part of a working set larger than the limit. Parking it for the
// limit's sake would only copy its data to and fro, so it is spared while it is used this often, as long as
// the limit is exceeded by no more than half.
constexpr int kReturnsThatShowUse = 2;
constexpr std::chrono::seconds kRecently{2};

// A context that has just got its turn must get to use it.
constexpr std::chrono::milliseconds kIdleBeforeParking{100};

bool share_a_device(const Compartment& one, const Compartment& other) {
  return std::any_of(one.devices().begin(), one.devices().end(), [&](const auto& mine) {
    return std::any_of(other.devices().begin(), other.devices().end(),
                       [&](const auto& theirs) { return &mine->root() == &theirs->root(); });
  });
}

LiveContexts::Parked try_to_park(const std::shared_ptr<Compartment>& candidate, bool spare_the_busy) {
  const ContextLock lock(candidate, std::try_to_lock);
  if (!lock || !candidate->has_context()) return LiveContexts::Parked::kNone;
  if (spare_the_busy && candidate->times_unparked() >= kReturnsThatShowUse &&
      os::Clock::now() - candidate->last_used() < kRecently) {
    return LiveContexts::Parked::kNone;
  }
  const bool leaked = candidate->context().retained() == 0;
  const bool parked = candidate->park();
  candidate->hand_over_deferred();  // Our caller still holds a lock.
  if (!parked) return LiveContexts::Parked::kNone;
  return leaked ? LiveContexts::Parked::kLeaked : LiveContexts::Parked::kInUse;
}

}  // namespace

LiveContexts& LiveContexts::instance() { return os::per_process<LiveContexts>(); }

void LiveContexts::add(const std::shared_ptr<Compartment>& compartment) {
  const os::MutexLock lock(mutex_);
  live_.emplace_back(compartment.get(), compartment);
  supervisor::set_parking_hook(
      [](const supervisor::Worker& worker) { return instance().park_idle_contexts(worker); });
}

void LiveContexts::remove(const Compartment& compartment) {
  const os::MutexLock lock(mutex_);
  std::erase_if(live_, [&](const auto& entry) { return entry.first == &compartment; });
}

// The one used longest ago comes first.
std::vector<std::shared_ptr<Compartment>> LiveContexts::neighbours_of(const Compartment& compartment) {
  std::multimap<os::Clock::time_point, std::shared_ptr<Compartment>> by_use;
  const os::MutexLock lock(mutex_);
  for (const auto& [address, weak] : live_) {
    const std::shared_ptr<Compartment> other = address != &compartment ? weak.lock() : nullptr;
    if (other && share_a_device(compartment, *other)) by_use.emplace(other->last_used(), other);
  }
  std::vector<std::shared_ptr<Compartment>> neighbours;
  neighbours.reserve(by_use.size());
  for (auto& [time, other] : by_use) neighbours.push_back(std::move(other));
  return neighbours;
}

LiveContexts::Parked LiveContexts::keep_within_limit(const Compartment& newcomer) {
  const auto neighbours = neighbours_of(newcomer);
  std::size_t live = neighbours.size() + 1;
  Parked worst = Parked::kNone;
  const std::size_t limit = settings::current().max_live_contexts;
  for (const bool spare_the_busy : {true, false}) {
    for (const auto& candidate : neighbours) {
      if (live <= (spare_the_busy ? limit : limit + (limit + 1) / 2)) break;
      const Parked parked = try_to_park(candidate, spare_the_busy);
      if (parked != Parked::kNone) --live;
      worst = std::max(worst, parked);
    }
  }
  return worst;
}

LiveContexts::Parked LiveContexts::park_one_beside(const Compartment& needy) {
  for (const auto& candidate : neighbours_of(needy)) {
    if (const Parked parked = try_to_park(candidate, false); parked != Parked::kNone) return parked;
  }
  return Parked::kNone;
}

std::string LiveContexts::park_idle_contexts(const supervisor::Worker& worker) {
  std::vector<std::shared_ptr<Compartment>> all;
  {
    const os::MutexLock lock(mutex_);
    for (const auto& [address, weak] : live_) {
      if (std::shared_ptr<Compartment> compartment = weak.lock()) all.push_back(std::move(compartment));
    }
  }
  std::vector<std::shared_ptr<Compartment>> idle;
  for (const auto& compartment : all) {
    const ContextLock lock(compartment, std::try_to_lock);
    if (!lock || compartment->link_if_live() == nullptr || &compartment->link_if_live()->worker() != &worker)
      continue;
    if (const std::string& pin = compartment->tied_because(); !pin.empty())
      return "a context cannot be parked (" + pin + ")";
    const bool busy = os::Clock::now() - compartment->last_used() < kIdleBeforeParking ||
                      !compartment->obstacle_to_parking().empty();
    compartment->hand_over_deferred();
    if (busy) return {};
    idle.push_back(compartment);
  }
  for (const auto& compartment : idle) try_to_park(compartment, false);
  return {};
}

}  // namespace bulkhead::model
