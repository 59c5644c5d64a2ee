#include "base/os/doorbell.h"
#include "base/os/clock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>
#include <ratio>

#include "base/os/thread.h"
#include "base/os/toggles.h"

namespace bulkhead::os {

void Doorbell::wake_sleepers_at(const void* bell) {
  syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void Doorbell::sleep(std::uint32_t seen, Timeout timeout) {
  timespec limit{};
  if (timeout) {
    const std::chrono::nanoseconds left = std::max(*timeout, Clock::duration::zero());
    limit.tv_sec = left.count() / std::nano::den;
    limit.tv_nsec = left.count() % std::nano::den;
  }
  syscall(SYS_futex, &word_, FUTEX_WAIT, seen, timeout ? &limit : nullptr, nullptr, 0);
}

void Spinner::pause() {
  if (cores_are_scarce()) {
    sched_yield();
  } else {
    pause_briefly();
  }
}

void Spinner::pause_briefly() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

bool Spinner::worth_trying() {
  if (!is_on("spin")) return false;
  const int left = waits_to_skip_.load(std::memory_order_relaxed);
  if (left == 0 || !is_on("spin-backoff")) return true;
  waits_to_skip_.store(left - 1, std::memory_order_relaxed);
  return false;
}

// A spin that fails has lost its own length, or a whole time slice if another process has taken its core. The
// rest from spinning grows with that loss.
void Spinner::learn(Clock::rep spins_lost) {
  constexpr int kMostFailures = 8;
  constexpr Clock::rep kMostSpinsLost = 50;
  const int before = failures_.load(std::memory_order_relaxed);
  const int failures = std::clamp(before + (spins_lost == 0 ? -1 : 1), 0, kMostFailures);
  if (failures != before) failures_.store(failures, std::memory_order_relaxed);
  if (spins_lost == 0) return;
  waits_to_skip_.store((1 << failures) / 4 * static_cast<int>(std::min(spins_lost, kMostSpinsLost)),
                       std::memory_order_relaxed);
}

}  // namespace bulkhead::os
