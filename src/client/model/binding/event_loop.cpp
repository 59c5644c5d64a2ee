#include "client/model/binding/event_loop.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include "base/os/thread.h"
#include "base/os/toggles.h"
#include "client/model/binding/context_mutex.h"
#include "client/model/binding/followers.h"
#include "client/supervisor/connection.h"
#include "protocol/transport/link.h"

namespace bulkhead::model {
namespace {

// A waiter wakes this often, in case a kernel has overwritten the doorbell.
constexpr std::chrono::milliseconds kResynchroniseInterval{500};

// One core is left to the worker, so on 4 cores at most 3 threads watch.
int most_watchers() {
  static const int most = std::max(1, os::usable_cores() - 1);
  return most;
}

// Releases the context's lock for its own lifetime, and adds one to `count` meanwhile.
class ScopedUnlock {
 public:
  ScopedUnlock(ContextMutex& mutex, int& count) : mutex_(mutex), count_(count) {
    ++count_;
    mutex_.unlock();
  }
  ScopedUnlock(const ScopedUnlock&) = delete;
  ScopedUnlock& operator=(const ScopedUnlock&) = delete;
  ~ScopedUnlock() {
    mutex_.lock();
    --count_;
  }

 private:
  ContextMutex& mutex_;
  int& count_;
};

}  // namespace

EventLoop::Position EventLoop::position() const {
  supervisor::Connection* connection = binding_.connection();
  return {binding_.generation(),
          connection != nullptr ? connection->link().position() : transport::Link::Position(),
          announcements_};
}

void EventLoop::wait(Condition done) {
  // Followers rely on a watcher to wake them. So a thread that has watched hands that job over when it
  // leaves, even by an exception.
  const auto hand_over = [](EventLoop* loop) { loop->stop_watching(); };
  std::unique_ptr<EventLoop, decltype(hand_over)> has_watched(nullptr, hand_over);
  do {
    const Position before = position();
    pump(Effort::kAny);
    if (done()) return;
    if (binding_.generation() != before.generation || announcements_ != before.announcements) continue;
    handler_.before_unlock();
    mutex_.hand_over_deferred();
    if (has_watched) followers_.wake_those_done();
    const bool watches = watchers_ < most_watchers() || !os::is_on("followers");
    if (watches) watch(before);
    if ((watches || follow(done)) && !has_watched) has_watched.reset(this);
  } while (!done());
}

bool EventLoop::follow(Condition done) {
  Followers::Follower self(done);
  followers_.add(self);
  {
    const ScopedUnlock unlock(mutex_, sleepers_);
    self.sleep();
  }
  if (self.is_promoted()) --watchers_;
  return self.is_promoted();
}

void EventLoop::stop_watching() {
  followers_.wake_those_done();
  if (followers_.empty() || watchers_ != 0) return;
  ++watchers_;
  followers_.promote_one();
}

void EventLoop::watch(const Position& before) {
  ++watchers_;
  if (const std::shared_ptr<supervisor::Connection> connection = binding_.shared_connection()) {
    transport::Link& link = connection->link();
    {
      const ScopedUnlock unlock(mutex_, sleepers_);
      link.sleep_past(before.on_link, kResynchroniseInterval);
    }
    if (connection.get() == binding_.connection() && link.position() == before.on_link) link.resynchronise();
  } else {
    const ScopedUnlock unlock(mutex_, sleepers_);
    announced_.sleep_unless([&] { return announcements_ != before.announcements; }, std::nullopt);
  }
  --watchers_;
}

void EventLoop::unlocked(const std::function<void()>& work) {
  mutex_.assert_held();
  stop_watching();
  {
    const ScopedUnlock unlock(mutex_, unlocked_);
    work();
  }
  announce();
}

void EventLoop::hurry_worker() {
  if (supervisor::Connection* connection = binding_.connection()) connection->link().end_nap();
}

void EventLoop::announce() {
  if (sleepers_ == 0) return;
  ++announcements_;
  announced_.ring();
  if (supervisor::Connection* connection = binding_.connection()) connection->link().announce();
}

}  // namespace bulkhead::model
