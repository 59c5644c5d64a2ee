#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/os/doorbell.h"
#include "client/model/binding/context_mutex.h"

namespace bulkhead::model {

// A reference to the test that ends a thread's wait. Any thread that holds the context's lock may run the
// test.
class Condition {
 public:
  template <typename Test>
  explicit Condition(const Test& test)
      : test_(&test),
        call_([](const void* erased) -> bool { return (*static_cast<const Test*>(erased))(); }) {}
  bool operator()() const { return call_(test_); }

 private:
  const void* test_;
  bool (*call_)(const void*);
};

// Keeps the waiting threads that leave it to others to watch the worker. Each is woken only when its own wait
// is over, or to take over the watching. Used under the context's lock.
class Followers {
 public:
  // One sleeping thread, and the condition that it waits for.
  class Follower {
   public:
    explicit Follower(Condition done) : done_(done) {}
    // Without the lock.
    void sleep();
    bool is_promoted() const { return state_ == State::kPromoted; }

   private:
    friend class Followers;
    enum class State : std::uint8_t { kWaiting, kDone, kPromoted };

    void wake(State state, ContextMutex& mutex);

    Condition done_;
    std::atomic<State> state_{State::kWaiting};
    os::Doorbell doorbell_;
  };

  explicit Followers(ContextMutex& mutex) : mutex_(mutex) {}

  bool empty() const { return waiting_.empty(); }
  void add(Follower& follower) { waiting_.push_back(&follower); }
  void wake_those_done();
  // Wakes the one that came last, which is likely to wait longest.
  void promote_one();

 private:
  ContextMutex& mutex_;
  std::vector<Follower*> waiting_;
};

}  // namespace bulkhead::model
