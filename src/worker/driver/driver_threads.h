#pragma once

#include <sys/types.h>

#include <optional>
#include <set>

#include "base/os/mutex.h"
#include "base/os/spare_cores.h"

namespace bulkhead::worker {

// The threads that a CPU driver started as it loaded. With few cores, each command wakes one of them on the
// session's core, and Linux lets it interrupt the session, which then hands its commands over one by one.
// Under SCHED_BATCH a woken thread waits its turn. But it waits for other processes too, a millisecond or so
// for each launch, so the threads have that policy only while there are spare cores.
class DriverThreads {
 public:
  // Takes those that this process has gained since it had the threads `before`.
  void adopt_new(const std::set<pid_t>& before);

  // Sessions call this as they work.
  void update_policy();

 private:
  os::Mutex mutex_;
  std::set<pid_t> threads_ GUARDED_BY(mutex_);
  std::optional<os::SpareCores> spare_cores_ GUARDED_BY(mutex_);  // Empty if the policy is left alone.
  bool are_batch_ GUARDED_BY(mutex_) = false;
};

}  // namespace bulkhead::worker
