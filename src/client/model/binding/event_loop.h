#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/os/doorbell.h"
#include "client/model/binding/binding.h"
#include "client/model/binding/context_mutex.h"
#include "client/model/binding/followers.h"
#include "protocol/transport/link.h"

namespace bulkhead::model {

// How much a thread may take on: a call that should return at once leaves large copies to others.
enum class Effort : std::uint8_t { kLight, kAny };

// How threads wait for a context's worker. Each waiter does the context's work itself, and lets go of the
// lock only to sleep or to copy, so anything may change across a wait. A few waiters watch the worker, and
// the rest follow them: a notice that woke a thousand threads would cost far more than its command.
class EventLoop {
 public:
  class Handler {
   public:
    virtual ~Handler() = default;
    // Takes in what the worker has said, and moves commands on.
    virtual void pump(Effort effort) = 0;
    // This thread is about to stop looking after the context.
    virtual void before_unlock() = 0;
  };

  EventLoop(ContextMutex& mutex, const Binding& binding, Handler& handler)
      : mutex_(mutex), binding_(binding), handler_(handler) {}

  void pump(Effort effort) { handler_.pump(effort); }
  // `done` may be called on other threads too, under the lock.
  template <typename Test>
  void wait_until(const Test& done) {
    if (!done()) wait(Condition(done));
  }
  // Has waiting threads look again.
  void announce();

  // Runs `work` without the lock. Recovery and parking must wait until it is done.
  void unlocked(const std::function<void()>& work);
  bool has_unlocked_work() const { return unlocked_ != 0; }

 private:
  // Changes whenever there may be something new for a waiter to look at.
  struct Position {
    std::uint64_t generation = 0;
    transport::Link::Position on_link;
    std::uint32_t announcements = 0;
  };

  Position position() const;
  void wait(Condition done);
  void watch(const Position& before);
  // True if this thread is now to watch.
  bool follow(Condition done);
  void stop_watching();

  ContextMutex& mutex_;
  const Binding& binding_;
  Handler& handler_;
  int sleepers_ = 0;
  int watchers_ = 0;  // With followers that have been promoted, and have yet to wake.
  Followers followers_{mutex_};
  int unlocked_ = 0;
  std::atomic<std::uint32_t> announcements_{0};
  os::Doorbell announced_;  // For those who wait while there is no connection.
};

}  // namespace bulkhead::model
