#include "client/model/runtime/live_contexts.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/settings/settings.h"
#include "client/model/objects/context.h"
#include "client/model/objects/context_lock.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/held_leases.h"
#include "client/supervisor/worker.h"

namespace bulkhead::model {
namespace {

// A context that keeps coming back is part of a working set larger than the limit. Parking it for the
// limit's sake would only copy its data to and fro, so it is spared while it is used this often, as long as
// the limit is exceeded by no more than half.
constexpr int kReturnsThatShowUse = 2;
constexpr std::chrono::seconds kRecently{2};

// A context that has just got its turn must get to use it.
constexpr std::chrono::milliseconds kIdleBeforeParking{100};

constexpr std::chrono::seconds kTimeToReportAtExit{1};

bool share_a_device(const Runtime& one, const Runtime& other) {
  return std::any_of(one.devices().begin(), one.devices().end(), [&](const auto& mine) {
    return std::any_of(other.devices().begin(), other.devices().end(),
                       [&](const auto& theirs) { return &mine->root() == &theirs->root(); });
  });
}

LiveContexts::Parked try_to_park(const std::shared_ptr<Runtime>& candidate, bool spare_the_busy) {
  const ContextLock lock(candidate, std::try_to_lock);
  if (!lock || !candidate->has_context()) return LiveContexts::Parked::kNone;
  if (spare_the_busy && candidate->binding().times_unparked() >= kReturnsThatShowUse &&
      os::Clock::now() - candidate->binding().last_used() < kRecently) {
    return LiveContexts::Parked::kNone;
  }
  const bool leaked = candidate->context().retained() == 0;
  const bool parked = candidate->lifecycle().park();
  candidate->mutex().hand_over_deferred();  // Our caller still holds a lock.
  if (!parked) return LiveContexts::Parked::kNone;
  return leaked ? LiveContexts::Parked::kLeaked : LiveContexts::Parked::kInUse;
}

}  // namespace

LiveContexts& LiveContexts::instance() { return os::per_process<LiveContexts>(); }

void LiveContexts::add(const std::shared_ptr<Runtime>& runtime) {
  const os::MutexLock lock(mutex_);
  live_.emplace_back(runtime.get(), runtime);
  supervisor::set_parking_hook(
      [](const supervisor::Worker& worker) { return instance().park_idle_contexts(worker); });
}

void LiveContexts::remove(const Runtime& runtime) {
  const os::MutexLock lock(mutex_);
  std::erase_if(live_, [&](const auto& entry) { return entry.first == &runtime; });
}

// The one used longest ago comes first.
std::vector<std::shared_ptr<Runtime>> LiveContexts::neighbours_of(const Runtime& runtime) {
  std::multimap<os::Clock::time_point, std::shared_ptr<Runtime>> by_use;
  const os::MutexLock lock(mutex_);
  for (const auto& [address, weak] : live_) {
    const std::shared_ptr<Runtime> other = address != &runtime ? weak.lock() : nullptr;
    if (other && share_a_device(runtime, *other)) by_use.emplace(other->binding().last_used(), other);
  }
  std::vector<std::shared_ptr<Runtime>> neighbours;
  neighbours.reserve(by_use.size());
  for (auto& [time, other] : by_use) neighbours.push_back(std::move(other));
  return neighbours;
}

LiveContexts::Parked LiveContexts::keep_within_limit(const Runtime& newcomer) {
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

LiveContexts::Parked LiveContexts::park_one_beside(const Runtime& requester) {
  for (const auto& candidate : neighbours_of(requester)) {
    if (const Parked parked = try_to_park(candidate, false); parked != Parked::kNone) return parked;
  }
  return Parked::kNone;
}

std::vector<std::shared_ptr<Runtime>> LiveContexts::all() {
  std::vector<std::shared_ptr<Runtime>> runtimes;
  const os::MutexLock lock(mutex_);
  for (const auto& [address, weak] : live_) {
    if (std::shared_ptr<Runtime> runtime = weak.lock()) runtimes.push_back(std::move(runtime));
  }
  return runtimes;
}

void LiveContexts::await_clean_up() {
  for (const std::shared_ptr<Runtime>& runtime : all()) {
    // The lock's holder may be recovering from such a crash, or may never run again.
    with_lock_if_soon(runtime, kTimeToReportAtExit, [&] {
      supervisor::Connection* const live = runtime->binding().connection();
      if (live == nullptr || runtime->has_unfinished_commands() || !runtime->calls().empty()) return;
      live->expect_clean_up();
      live->ping_after_clean_up();
      live->await_clean_up();

      runtime->mutex().hand_over_deferred();
    });
  }
}

std::string LiveContexts::park_idle_contexts(const supervisor::Worker& worker) {
  std::vector<std::shared_ptr<Runtime>> idle;
  for (const auto& runtime : all()) {
    const ContextLock lock(runtime, std::try_to_lock);
    if (!lock || runtime->binding().connection() == nullptr ||
        &runtime->binding().connection()->worker() != &worker)
      continue;
    if (const std::string& tie = runtime->binding().tied_because(); !tie.empty())
      return "a context cannot be parked (" + tie + ")";
    const bool busy = os::Clock::now() - runtime->binding().last_used() < kIdleBeforeParking ||
                      !runtime->lifecycle().obstacle_to_parking().empty();
    runtime->mutex().hand_over_deferred();
    if (busy) return {};
    idle.push_back(runtime);
  }
  for (const auto& runtime : idle) try_to_park(runtime, false);
  return {};
}

}  // namespace bulkhead::model
