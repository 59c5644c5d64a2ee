#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/os/clock.h"

namespace bulkhead::worker {

// Learns whether the same work has lately been over at once, time after time.
class ShortWaits {
 public:
  // A wait for that work begins. True if it is likely to be short.
  bool begin(std::uint64_t work) {
    if (std::exchange(work_, work) != work) streak_ = 0;
    since_ = os::Clock::now();
    return streak_ >= kConvincingStreak;
  }

  // The device has nothing left to do.
  void end() {
    if (!since_) return;
    const bool was_short = os::Clock::now() - *std::exchange(since_, std::nullopt) < kShort;
    streak_ = was_short ? streak_ + 1 : 0;
  }

 private:
  static constexpr std::uint64_t kConvincingStreak = 32;
  static constexpr std::chrono::microseconds kShort{100};

  std::uint64_t work_ = 0;
  std::uint64_t streak_ = 0;
  std::optional<os::Clock::time_point> since_;
};

}  // namespace bulkhead::worker
