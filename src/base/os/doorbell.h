#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/os/clock.h"
#include "base/os/core_use.h"

namespace bulkhead::os {

// Lets threads of any process sleep until some condition may have changed. Ringing costs one load while
// nobody sleeps. The condition must be written, and read, with sequentially consistent atomics.
class Doorbell {
 public:
  void ring() {
    if (ring_without_waking()) wake_sleepers();
  }

  // If this returns true, wake_sleepers_at() must follow. That is safe even after the bell has gone.
  [[nodiscard]] bool ring_without_waking() {
    std::uint32_t seen = word_.load();
    return (seen & kSleeping) != 0 && word_.compare_exchange_strong(seen, seen + 1);
  }

  // Whether a thread has gone to sleep since the last ring.
  bool has_sleepers() const { return (word_.load() & kSleeping) != 0; }

  // Wakes sleepers even if the bell's memory has been overwritten.
  void wake_sleepers() { wake_sleepers_at(this); }
  static void wake_sleepers_at(const void* bell);

  // Sleeps once, unless `changed()`. May return early.
  template <typename Condition>
  void sleep_unless(const Condition& changed, Timeout timeout) {
    const std::uint32_t seen = word_.fetch_or(kSleeping) | kSleeping;
    if (!changed()) sleep(seen, timeout);
  }

 private:
  static constexpr std::uint32_t kSleeping = 1;

  void sleep(std::uint32_t seen, Timeout timeout);

  std::atomic<std::uint32_t> word_{0};  // Rings so far, times two, plus kSleeping.
};

// Spins for a moment before a thread sleeps, since waking is slow. It skips the spin when spinning has not
// paid off lately, as on busy cores.
class Spinner {
 public:
  // Whether `changed()` came true.
  template <typename Condition>
  bool spin_until(const Condition& changed, void (*turn)() = pause) {
    if (!worth_trying()) return changed();
    const Clock::time_point start = Clock::now();
    Clock::duration spent{};
    bool came_true = changed();
    for (; !came_true && spent < kLongest; came_true = changed()) {
      turn();
      spent = Clock::now() - start;
    }
    learn(spent / kLongest);
    note_own_use(spent);
    return came_true;
  }

  // One turn of a spin.
  static void pause();
  // The same, but it never gives up the core.
  static void pause_briefly();

 private:
  static constexpr std::chrono::microseconds kLongest{100};

  bool worth_trying();
  void learn(Clock::rep spins_lost);

  std::atomic<int> failures_{0};
  std::atomic<int> waits_to_skip_{0};
};

}  // namespace bulkhead::os
