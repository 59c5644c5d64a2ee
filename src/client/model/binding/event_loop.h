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

// How much work a thread may take on. A call that should return at once uses kLight, which leaves large
// copies to other threads.
enum class Effort : std::uint8_t { kLight, kAny };

// Blocks the program's threads while they wait for a context's worker. Each waiter takes in the worker's
// notices itself. It releases the lock to sleep or to copy, so any of the context's state may change across a
// wait.
//
// Only a few waiters *watch* the worker. The others *follow*: they sleep until their own wait is over,
// because a notice that woke a thousand threads would cost far more than its command.
class EventLoop {
 public:
  // Does the context's work on behalf of a waiting thread. Runtime implements it.
  class Handler {
   public:
    virtual ~Handler() = default;
    // Takes in what the worker has said, and moves commands on.
    virtual void pump(Effort effort) = 0;
    // Called before a waiter releases the lock to sleep, so that work which is left can go to the service
    // thread.
    virtual void before_unlock() = 0;
  };

  EventLoop(ContextMutex& mutex, const Binding& binding, Handler& handler)
      : mutex_(mutex), binding_(binding), handler_(handler) {}

  void pump(Effort effort) { handler_.pump(effort); }
  // Returns once `done()` is true. Other threads may call `done` too, under the lock.
  template <typename Test>
  void wait_until(const Test& done) {
    if (!done()) wait(Condition(done));
  }
  // Wakes the waiting threads, so that they test their conditions again.
  void announce();
  // For a program that wants its commands to get on, but does not wait for them.
  void hurry_worker();

  // Runs `work` without the lock. Recovery and parking must wait until it is done.
  void unlocked(const std::function<void()>& work);
  bool has_unlocked_work() const { return unlocked_ != 0; }

 private:
  // A snapshot of the counters that change whenever there may be something new for a waiter to look at.
  struct Position {
    std::uint64_t generation = 0;
    transport::Link::Position on_link;
    std::uint32_t announcements = 0;
  };

  Position position() const;
  void wait(Condition done);
  void watch(const Position& before);
  // Sleeps as a follower. True if this thread was woken to take over the watching.
  bool follow(Condition done);
  void stop_watching();

  ContextMutex& mutex_;
  const Binding& binding_;
  Handler& handler_;
  int sleepers_ = 0;
  int watchers_ = 0;  // Includes followers that have been promoted and have yet to wake.
  Followers followers_{mutex_};
  int unlocked_ = 0;
  std::atomic<std::uint32_t> announcements_{0};
  os::Doorbell announced_;  // Wakes the threads that wait while there is no connection.
};

}  // namespace bulkhead::model
