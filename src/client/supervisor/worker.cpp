#include "client/supervisor/worker.h"

#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include "base/os/clock.h"
#include "base/os/hidden_child.h"
#include "base/os/mutex.h"
#include "client/supervisor/fault.h"

namespace bulkhead::supervisor {

std::optional<os::Ending> Worker::Exit::ending() const {
  if (!ended_) return std::nullopt;
  return ending_;
}

bool Worker::Exit::await(os::Clock::duration timeout) const {
  os::MutexLock lock(mutex_);
  return changed_.wait_for(lock, timeout, [this] { return ended_.load(); });
}

void Worker::Exit::subscribe(std::weak_ptr<std::function<void()>> subscriber) {
  const os::MutexLock lock(mutex_);
  std::erase_if(subscribers_, [](const auto& each) { return each.expired(); });
  subscribers_.push_back(std::move(subscriber));
}

void Worker::Exit::set(os::Ending ending) {
  const os::MutexLock lock(mutex_);
  ending_ = ending;
  ended_ = true;
  changed_.notify_all();
  for (const auto& each : subscribers_) {
    if (const auto subscriber = each.lock()) (*subscriber)();
  }
}

void Worker::kill() {
  killed_ = true;
  terminate();
}

void Worker::kill_for(const Fault& fault) {
  const os::MutexLock lock(mutex_);
  if (!killed_for_ && !exit_->ending()) killed_for_ = fault;
  kill();
}

std::optional<Fault> Worker::killed_for() const {
  const os::MutexLock lock(mutex_);
  return killed_for_;
}

}  // namespace bulkhead::supervisor
