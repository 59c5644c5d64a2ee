#include "model/base/callbacks.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <system_error>
#include <utility>

#include "os/mutex.h"
#include "os/thread.h"

namespace bulkhead::model {
namespace {

// A callback may be waiting for the very thread that waits for it, so this must be short.
constexpr std::chrono::milliseconds kCatchUpTime{100};

thread_local bool is_callback_thread = false;

class CallbackThread {
 public:
  void prepare() {
    const os::MutexLock lock(mutex_);
    start();
  }

  void post(std::function<void()> callback) {
    const os::MutexLock lock(mutex_);
    try {
      start();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a later attempt may succeed.
    }
    waiting_.push_back(std::move(callback));
    ++posted_;
    has_work_.notify_one();
  }

  void catch_up() {
    if (finished_ == posted_ || is_callback_thread) return;
    os::MutexLock lock(mutex_);
    const std::uint64_t target = posted_;
    if (stuck_at_ == finished_ + 1) return;
    if (!progressed_.wait_for(lock, kCatchUpTime, [&] { return finished_ >= target; }))
      stuck_at_ = finished_ + 1;
  }

 private:
  void start() REQUIRES(mutex_) {
    if (!started_) os::start_thread("bulkhead-call", [this] { run(); });
    started_ = true;
  }

  [[noreturn]] void run() {
    is_callback_thread = true;
    for (os::MutexLock lock(mutex_);;) {
      has_work_.wait(lock, [this]() REQUIRES(mutex_) { return !waiting_.empty(); });
      std::function<void()> callback = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      callback();
      callback = nullptr;  // What it captured may take a compartment's lock as it goes.
      lock.lock();
      ++finished_;
      progressed_.notify_all();
    }
  }

  os::Mutex mutex_;
  bool started_ GUARDED_BY(mutex_) = false;
  std::condition_variable has_work_;
  std::condition_variable progressed_;
  std::deque<std::function<void()>> waiting_ GUARDED_BY(mutex_);
  std::atomic<std::uint64_t> posted_{0};
  std::atomic<std::uint64_t> finished_{0};
  std::uint64_t stuck_at_ GUARDED_BY(mutex_) =
      0;  // A callback that was waited for in vain is not waited for again.
};

}  // namespace

void prepare_callbacks() { os::per_process<CallbackThread>().prepare(); }

void post_callback(std::function<void()> callback) {
  os::per_process<CallbackThread>().post(std::move(callback));
}

void let_callbacks_catch_up() { os::per_process<CallbackThread>().catch_up(); }

}  // namespace bulkhead::model
