#include "model/binding/event_loop.h"

#include <chrono>

namespace bulkhead::model {
namespace {

// A waiter wakes this often, in case a kernel has overwritten the doorbell.
constexpr std::chrono::milliseconds kResynchroniseInterval{500};

// The opposite of a lock guard, which also counts the threads that are inside one.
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

void EventLoop::sleep_past(const Position& before) {
  if (binding_.generation() != before.generation || announcements_ != before.announcements) return;
  handler_.before_unlock();
  mutex_.hand_over_deferred();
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
}

void EventLoop::unlocked(const std::function<void()>& work) {
  mutex_.assert_held();
  {
    const ScopedUnlock unlock(mutex_, unlocked_);
    work();
  }
  announce();
}

void EventLoop::announce() {
  if (sleepers_ == 0) return;
  ++announcements_;
  announced_.ring();
  if (supervisor::Connection* connection = binding_.connection()) connection->link().announce();
}

}  // namespace bulkhead::model
