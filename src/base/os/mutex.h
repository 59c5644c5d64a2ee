#pragma once

#include <mutex>

// Annotations for Clang's -Wthread-safety, which the lint turns on. GCC ignores them.
#ifdef __clang__
#define BULKHEAD_THREAD_SAFETY(attribute) __attribute__((attribute))
#else
#define BULKHEAD_THREAD_SAFETY(attribute)
#endif
#define GUARDED_BY(mutex) BULKHEAD_THREAD_SAFETY(guarded_by(mutex))
#define REQUIRES(mutex) BULKHEAD_THREAD_SAFETY(requires_capability(mutex))
// For a function that takes a lock which another releases, as fork handlers do.
#define NO_THREAD_SAFETY_ANALYSIS BULKHEAD_THREAD_SAFETY(no_thread_safety_analysis)

namespace bulkhead::os {

// A std::mutex that Clang's thread-safety analysis can follow.
class BULKHEAD_THREAD_SAFETY(capability("mutex")) Mutex : public std::mutex {
 public:
  bool try_lock() BULKHEAD_THREAD_SAFETY(try_acquire_capability(true)) { return std::mutex::try_lock(); }
};

// A std::unique_lock that Clang can follow.
class BULKHEAD_THREAD_SAFETY(scoped_lockable) MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) BULKHEAD_THREAD_SAFETY(acquire_capability(mutex)) : unique_lock(mutex) {}
  MutexLock(Mutex& mutex, std::adopt_lock_t tag) REQUIRES(mutex) : unique_lock(mutex, tag) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() BULKHEAD_THREAD_SAFETY(release_capability()) = default;

  void lock() BULKHEAD_THREAD_SAFETY(acquire_capability()) { unique_lock::lock(); }
  void unlock() BULKHEAD_THREAD_SAFETY(release_capability()) { unique_lock::unlock(); }
};

}  // namespace bulkhead::os
