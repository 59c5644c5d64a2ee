#include "worker/driver/driver_threads.h"

#include <sched.h>
#include <sys/types.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iterator>
#include <set>
#include <utility>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/read.h"
#include "base/os/spare_cores.h"
#include "base/os/thread.h"

namespace bulkhead::worker {
namespace {

// Tests share their cores. So they keep the time that is to count as spare, in seconds, in the size of a
// file.
std::chrono::nanoseconds measure_spare_time() {
  static const char* const file = std::getenv("BULKHEAD_TEST_SPARE_TIME");  // NOLINT(concurrency-mt-unsafe)
  return file == nullptr ? os::spare_time() : std::chrono::seconds(os::read_file(file).size());
}

}  // namespace

void DriverThreads::adopt_new(const std::set<pid_t>& before) {
  // A policy that the user chose stands.
  if (!os::cores_are_scarce() || sched_getscheduler(0) != SCHED_OTHER) return;
  const os::MutexLock lock(mutex_);
  std::ranges::set_difference(os::thread_ids(), before, std::inserter(threads_, threads_.end()));
  spare_cores_.emplace(os::usable_cores(), os::Clock::now().time_since_epoch(), measure_spare_time());
}

void DriverThreads::update_policy() {
  const os::MutexLock lock(mutex_);
  if (!spare_cores_) return;
  const bool batch = spare_cores_->exist(os::Clock::now().time_since_epoch(), measure_spare_time);
  if (std::exchange(are_batch_, batch) == batch) return;
  const sched_param no_priority{};
  for (const pid_t thread : os::thread_ids()) {  // The id of one that has ended may now be another process's.
    if (threads_.contains(thread))
      sched_setscheduler(thread, batch ? SCHED_BATCH : SCHED_OTHER, &no_priority);
  }
}

}  // namespace bulkhead::worker
