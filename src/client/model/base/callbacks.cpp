#include "client/model/base/callbacks.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <system_error>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"

namespace bulkhead::model {
namespace {

// A callback may be waiting for the very thread that waits for it, so both have an end.
constexpr std::chrono::milliseconds kCatchUpTime{100};
constexpr std::chrono::seconds kPatienceForCallback{5};
// A CPU driver has one for each core. Without a limit, a thousand queues would get a thousand.
constexpr int kEnoughThreads = 32;

thread_local bool is_callback_thread = false;

// Runs the program's callbacks on threads of their own, one at a time in each lane. A thread is added when a
// lane has work and none is free.
class CallbackThreads {
 public:
  void prepare() {
    const os::MutexLock lock(mutex_);
    if (threads_ == 0) add_thread();
  }

  void post(CallbackSource source, std::function<void()> callback) {
    const os::MutexLock lock(mutex_);
    Lane& lane = lanes_[source.lane];
    // On such a driver its event would not have ended yet.
    source.holds_up_commands |= !lane.empty() && lane.back().source.holds_up_commands;
    lane.push_back({source, ++posted_, std::move(callback)});
    ++unfinished_;
    if (lane.size() != 1) return;
    ready_.push_back(source.lane);
    has_work_.notify_one();
    static const auto most_threads = static_cast<std::size_t>(std::max(kEnoughThreads, os::usable_cores()));
    try {
      if (threads_ < std::min(lanes_.size(), most_threads)) add_thread();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it waits for another thread.
    }
  }

  bool has_unfinished() const { return unfinished_ != 0; }

  bool holds_up_commands(const void* key) {
    const os::MutexLock lock(mutex_);
    const auto lane = lanes_.find(key);
    return lane != lanes_.end() && lane->second.back().source.holds_up_commands;
  }

  // False if patience has run out.
  bool catch_up(const CallbackSource& source, bool is_patient) {
    os::MutexLock lock(mutex_);
    const auto lane = lanes_.find(source.lane);
    if (lane == lanes_.end()) return true;
    const std::uint64_t last = lane->second.back().serial;
    const auto own = std::find_if(lane->second.rbegin(), lane->second.rend(), [&](const Entry& entry) {
      return (entry.source.queue == source.queue || entry.source.holds_up_other_queue) &&
             entry.source.event <= source.event;
    });
    if (is_patient && has_patience_ && own != lane->second.rend() &&
        !await(lock, source.lane, own->serial, kPatienceForCallback))
      return !std::exchange(has_patience_, false);
    await(lock, source.lane, last, kCatchUpTime);
    return true;
  }

 private:
  struct Entry {
    CallbackSource source;
    std::uint64_t serial = 0;
    std::function<void()> run;
    std::chrono::milliseconds waited_in_vain{0};
  };
  using Lane = std::deque<Entry>;  // The first may be running.

  // Null once the lane has got past `serial`.
  Entry* first_up_to(const void* key, std::uint64_t serial) REQUIRES(mutex_) {
    const auto lane = lanes_.find(key);
    return lane != lanes_.end() && lane->second.front().serial <= serial ? &lane->second.front() : nullptr;
  }

  // Gives each callback that long, once.
  bool await(os::MutexLock& lock, const void* key, std::uint64_t serial, std::chrono::milliseconds time)
      REQUIRES(mutex_) {
    while (Entry* first = first_up_to(key, serial)) {
      if (first->waited_in_vain >= time) return false;
      const auto has_ended = [&, current = first->serial]()
                                 REQUIRES(mutex_) { return first_up_to(key, current) == nullptr; };
      if (!progressed_.wait_for(lock, time, has_ended)) first->waited_in_vain = time;
    }
    return true;
  }

  void add_thread() REQUIRES(mutex_) {
    os::start_thread("bulkhead-call", [this] { run(); });
    ++threads_;
  }

  [[noreturn]] void run() {
    is_callback_thread = true;
    for (os::MutexLock lock(mutex_);;) {
      has_work_.wait(lock, [this]() REQUIRES(mutex_) { return !ready_.empty(); });
      const auto lane = lanes_.find(ready_.front());
      ready_.pop_front();
      for (Lane& entries = lane->second; !entries.empty(); entries.pop_front()) {
        std::function<void()> callback = std::move(entries.front().run);
        lock.unlock();
        callback();
        callback = nullptr;  // What it captured may take a compartment's lock as it goes.
        lock.lock();
        --unfinished_;
        progressed_.notify_all();
      }
      lanes_.erase(lane);
    }
  }

  os::Mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable progressed_;
  std::size_t threads_ GUARDED_BY(mutex_) = 0;
  std::map<const void*, Lane> lanes_ GUARDED_BY(mutex_);
  std::deque<const void*> ready_ GUARDED_BY(mutex_);  // Those that no thread has taken.
  std::uint64_t posted_ GUARDED_BY(mutex_) = 0;
  std::atomic<std::size_t> unfinished_{0};
  bool has_patience_ GUARDED_BY(mutex_) = true;
};

}  // namespace

void prepare_callbacks() { os::per_process<CallbackThreads>().prepare(); }

void post_callback(const CallbackSource& source, std::function<void()> callback) {
  os::per_process<CallbackThreads>().post(source, std::move(callback));
}

bool has_callbacks_to_run() { return os::per_process<CallbackThreads>().has_unfinished(); }

bool callbacks_hold_up_commands(const CallbackSource& source) {
  return os::per_process<CallbackThreads>().holds_up_commands(source.lane);
}

void let_callbacks_catch_up(const CallbackSource& source, bool is_patient) {
  if (is_callback_thread || os::per_process<CallbackThreads>().catch_up(source, is_patient)) return;
  report::say("a callback has run for " + std::to_string(kPatienceForCallback.count()) +
              " seconds, and may be waiting for the program. From now on, calls such as clFinish may return "
              "before callbacks have ended, which OpenCL allows");
}

}  // namespace bulkhead::model
