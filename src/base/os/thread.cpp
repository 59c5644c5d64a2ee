#include "base/os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <functional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "base/os/race_detector.h"
#include "base/os/read.h"

namespace bulkhead::os {
namespace {

std::atomic<unsigned> forks_so_far{0};

thread_local bool is_own_thread = false;

// Counts the threads that start_thread() has running, to tell when none of the program's are left.
struct OwnThreads {
  std::atomic<long> count{0};
  std::atomic<bool> has_signal_taker{false};
};

bool only_own_threads_remain() {
  const std::string status = read_file("/proc/self/status");
  // The first thread stays, as a zombie, until the whole process ends.
  const std::string threads = std::to_string(per_process<OwnThreads>().count + 1);
  return status.find("\nState:\tZ") != std::string::npos &&
         status.find("\nThreads:\t" + threads + '\n') != std::string::npos;
}

// If the program's threads all end by pthread_exit(), a driver's would still take signals, such as SIGTERM.
// Ours block them, so from then on one stands in, with the mask of the program's thread that has just ended.
void start_signal_taker(void* /*key_value*/) try {
  const InLibrary ours;
  if (per_process<OwnThreads>().has_signal_taker.exchange(true)) return;
  sigset_t programs_mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &programs_mask);
  start_thread("bulkhead-signal", [programs_mask] {
    while (!only_own_threads_remain()) std::this_thread::sleep_for(std::chrono::milliseconds(500));
    for (;;) sigsuspend(&programs_mask);
  });
} catch (const std::exception&) {
  per_process<OwnThreads>().has_signal_taker = false;  // The next thread that ends tries again.
}

void watch_for_end_of_this_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, start_signal_taker);
    return made;
  }();
  pthread_setspecific(key, &key);
}

// Blocks asynchronous signals on this thread for its lifetime, so that a thread started meanwhile takes none
// of the program's signals.
class AsynchronousSignalsBlocked {
 public:
  AsynchronousSignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    // A JVM, whose callbacks run on our threads, handles these as a matter of course.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous_);
  }
  AsynchronousSignalsBlocked(const AsynchronousSignalsBlocked&) = delete;
  AsynchronousSignalsBlocked& operator=(const AsynchronousSignalsBlocked&) = delete;
  ~AsynchronousSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return CPU_SETSIZE;  // The call fails only on a machine with more than that.
}

bool cores_are_scarce() {
  static const bool scarce = usable_cores() <= 4;
  return scarce;
}

void start_thread(const char* name, std::function<void()> body) try {
  if (!is_own_thread) watch_for_end_of_this_thread();
  const AsynchronousSignalsBlocked inherited_by_thread;
  std::thread([name, run = std::move(body), &own = per_process<OwnThreads>()]() mutable {
    const InLibrary ours;
    is_own_thread = true;
    ++own.count;
    pthread_setname_np(pthread_self(), name);
    std::exchange(run, nullptr)();
    --own.count;
  }).detach();
} catch (const std::system_error& error) {
  throw std::system_error(error.code(), "starting a thread under this job's limits on memory and processes");
}

unsigned fork_generation() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });
  return forks_so_far.load(std::memory_order_relaxed);
}

}  // namespace bulkhead::os
