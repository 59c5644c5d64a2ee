#include "model/binding/context_mutex.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <iterator>
#include <thread>
#include <utility>
#include <vector>

#include "model/base/callbacks.h"
#include "os/invariant.h"

namespace bulkhead::model {

void ContextMutex::lock() {
  mutex_.lock();
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

bool ContextMutex::try_lock() {
  if (!mutex_.try_lock()) return false;
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  return true;
}

void ContextMutex::unlock() {
  owner_.store({}, std::memory_order_relaxed);
  mutex_.unlock();
}

void ContextMutex::unlock_and_run_deferred() {
  assert_held();
  if (deferred_.empty()) return unlock();
  const std::vector<std::function<void()>> actions = std::exchange(deferred_, {});
  unlock();
  for (const auto& action : actions) action();
}

void ContextMutex::assert_held() const {
  if (owner_.load(std::memory_order_relaxed) != std::this_thread::get_id())
    os::invariant_broken("a context was used without its lock");
}

void ContextMutex::defer(std::function<void()> action) {
  assert_held();
  deferred_.push_back(std::move(action));
}

void ContextMutex::defer_in_reverse(std::vector<std::function<void()>> actions) {
  assert_held();
  std::move(actions.rbegin(), actions.rend(), std::back_inserter(deferred_));
}

void ContextMutex::hand_over_deferred() {
  assert_held();
  for (auto& action : std::exchange(deferred_, {})) post_callback(std::move(action));
}

}  // namespace bulkhead::model
