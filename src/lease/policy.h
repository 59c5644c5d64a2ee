#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "lease/record.h"
#include "lease/table.h"

// Decides which requests for leases are granted. Makes no system calls.
namespace bulkhead::lease {

// A waiter whose heartbeat is older than this counts as stopped. It keeps its place, but blocks nobody.
constexpr std::int64_t kStoppedAfterMilliseconds = 5000;

struct Decision {
  bool granted = false;
  std::vector<Resource> resources;  // If granted: as many as were asked for, least loaded first.
  std::vector<Entry> blockers;      // Otherwise: the holders and earlier waiters in the way.
};

// Whether `claim` can be granted now. A claim without a ticket ranks behind all waiters. `unusable` lists the
// resources that processes without a lease have taken.
Decision decide(const Record& claim, std::span<const Entry> others, std::span<const Resource> unusable,
                std::int64_t now);

// The fewest preemptible jobs that must step aside for the first ordinary job that this would let in. Those
// that have run longest are spared first.
std::set<std::uint64_t> jobs_to_preempt(std::span<const Entry> entries, std::int64_t now);

// Whether some waiter would come closer to its lease if `holder` were gone.
bool is_wanted(const Record& holder, std::span<const Entry> entries, std::int64_t now);

}  // namespace bulkhead::lease
