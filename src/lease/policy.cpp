#include "lease/policy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <utility>
#include <vector>
#include "lease/record.h"
#include "lease/table.h"

namespace bulkhead::lease {
namespace {

bool is_running_waiter(const Record& record, std::int64_t now) {
  return record.holding == 0 && now - record.heartbeat < kStoppedAfterMilliseconds;
}

// How heavily one resource is held, from the point of view of one claim.
struct Occupancy {
  std::size_t load = 0;  // Other owners that hold it.
  bool full = false;
  bool already_mine = false;
};

Occupancy occupancy_of(Resource resource, const Record& claim, std::span<const Entry> others) {
  std::set<std::uint64_t> owners;
  std::uint32_t capacity = claim.capacity;
  for (const auto& [slot, other] : others) {
    if (other.holding == 0 || !other.names(resource)) continue;
    owners.insert(other.owner);
    capacity = std::min(capacity, other.capacity);
  }
  const bool already_mine = owners.erase(claim.owner) != 0;
  return {owners.size(), !already_mine && owners.size() >= capacity, already_mine};
}

}  // namespace

Decision decide(const Record& claim, std::span<const Entry> others, std::span<const Resource> unusable,
                std::int64_t now) {
  std::vector<std::pair<std::size_t, Resource>> usable;
  std::vector<bool> in_the_way(others.size());
  for (const Resource resource : claim.resources()) {
    const Occupancy occupancy = occupancy_of(resource, claim, others);
    bool blocked = std::ranges::count(unusable, resource) != 0;
    // An owner skips the queue for a resource that it already holds. The waiters are waiting for this owner,
    // so queueing behind them would deadlock.
    for (std::size_t index = 0; !occupancy.already_mine && index < others.size(); ++index) {
      const Record& other = others[index].record;
      const bool ahead = is_running_waiter(other, now) && (claim.ticket == 0 || other.ticket < claim.ticket);
      if ((other.holding != 0 ? occupancy.full : ahead) && other.owner != claim.owner &&
          other.names(resource)) {
        in_the_way[index] = blocked = true;
      }
    }
    if (!blocked) usable.emplace_back(occupancy.load, resource);
  }

  Decision decision{.granted = usable.size() >= claim.count};
  if (decision.granted) {
    std::ranges::stable_sort(usable, {}, [](const auto& candidate) { return candidate.first; });
    for (std::size_t index = 0; index < claim.count; ++index)
      decision.resources.push_back(usable[index].second);
  } else {
    for (std::size_t index = 0; index < others.size(); ++index) {
      if (in_the_way[index]) decision.blockers.push_back(others[index]);
    }
  }
  return decision;
}

std::set<std::uint64_t> jobs_to_preempt(std::span<const Entry> entries, std::int64_t now) {
  std::vector<std::uint64_t> oldest_first;
  std::set<std::uint64_t> declining;
  for (const auto& [slot, record] : entries) {
    if (record.preemptible_job == 0 || record.holding == 0) continue;
    if (record.declines_until > now) declining.insert(record.preemptible_job);
    if (std::ranges::count(oldest_first, record.preemptible_job) == 0)
      oldest_first.push_back(record.preemptible_job);
  }
  std::erase_if(oldest_first, [&](std::uint64_t job) { return declining.contains(job); });

  for (const Entry& entry : entries) {
    const Record& waiter = entry.record;
    if (!is_running_waiter(waiter, now) || waiter.purpose != Purpose::kJob || waiter.preemptible_job != 0)
      continue;
    std::set<std::uint64_t> leaving(oldest_first.begin(), oldest_first.end());
    const auto would_be_granted = [&] {
      std::vector<Entry> staying(entries.begin(), entries.end());
      std::erase_if(staying,
                    [&](const Entry& other) { return leaving.contains(other.record.preemptible_job); });
      return decide(waiter, staying, {}, now).granted;
    };
    if (leaving.empty() || !would_be_granted()) continue;
    for (const std::uint64_t job : oldest_first) {
      leaving.erase(job);
      if (!would_be_granted()) leaving.insert(job);
    }
    if (!leaving.empty()) return leaving;
  }
  return {};
}

bool is_wanted(const Record& holder, std::span<const Entry> entries, std::int64_t now) {
  // A worker's exit frees nothing while the worker's own job still holds the device.
  const auto held_by_own_job = [&](Resource resource) {
    return std::ranges::any_of(entries, [&](const Entry& entry) {
      const Record& job = entry.record;
      return job.purpose == Purpose::kJob && job.owner == holder.owner && job.ticket != holder.ticket &&
             job.names(resource);
    });
  };
  return std::ranges::any_of(entries, [&](const Entry& waiter) {
    return is_running_waiter(waiter.record, now) && waiter.record.owner != holder.owner &&
           std::ranges::any_of(holder.resources(), [&](Resource resource) {
             return waiter.record.names(resource) && occupancy_of(resource, waiter.record, entries).full &&
                    !held_by_own_job(resource);
           });
  });
}

}  // namespace bulkhead::lease
