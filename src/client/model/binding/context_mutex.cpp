#include "client/model/binding/context_mutex.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <iterator>
#include <new>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/doorbell.h"
#include "base/os/invariant.h"
#include "base/os/toggles.h"
#include "client/model/base/callbacks.h"

namespace bulkhead::model {

void ContextMutex::lock() {
  // Most calls hold it for under a microsecond, and a sleep costs ten.
  constexpr int kTries = 64;
  int tries = os::is_on("lock-spin") ? 0 : kTries;
  while (tries < kTries && !mutex_.try_lock()) {
    ++tries;
    os::Spinner::pause_briefly();
  }
  if (tries == kTries) mutex_.lock();
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

bool ContextMutex::try_lock() {
  if (!mutex_.try_lock()) return false;
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  return true;
}

void ContextMutex::unlock() {
  owner_.store({}, std::memory_order_relaxed);
  if (bells_to_wake_.empty()) return mutex_.unlock();
  const std::vector<const void*> bells = std::exchange(bells_to_wake_, {});
  mutex_.unlock();
  for (const void* bell : bells) os::Doorbell::wake_sleepers_at(bell);
}

void ContextMutex::ring_after_unlock(os::Doorbell& bell) {
  try {
    if (bell.ring_without_waking()) bells_to_wake_.push_back(&bell);
  } catch (const std::bad_alloc&) {
    bell.wake_sleepers();
  }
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
  for (auto& action : std::exchange(deferred_, {})) post_callback({this}, std::move(action));
}

}  // namespace bulkhead::model
