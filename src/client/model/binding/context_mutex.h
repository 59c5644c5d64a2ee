#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/os/doorbell.h"
#include "base/os/mutex.h"

namespace bulkhead::model {

// The one lock for all of a context's objects. Entry points take it, far from the code that needs it, so that
// code calls assert_held().
class BULKHEAD_THREAD_SAFETY(capability("mutex")) ContextMutex {
 public:
  void lock();
  bool try_lock();
  void unlock();
  // Then runs what was deferred.
  void unlock_and_run_deferred();
  void assert_held() const BULKHEAD_THREAD_SAFETY(assert_capability());

  // Runs `action`, which is the program's code, on this thread once it has let go of the lock.
  void defer(std::function<void()> action);
  void defer_in_reverse(std::vector<std::function<void()>> actions);
  // Has the callback thread run them instead, for a thread that must not run the program's code.
  void hand_over_deferred();

  // Rings it now, but wakes its sleeper only after unlock(), since that would go straight to sleep on the
  // lock.
  void ring_after_unlock(os::Doorbell& bell);

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> owner_;
  std::vector<std::function<void()>> deferred_ GUARDED_BY(this);
  std::vector<const void*> bells_to_wake_;
};

}  // namespace bulkhead::model
