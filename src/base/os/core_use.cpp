#include "base/os/core_use.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>

#include "base/os/thread.h"
#include "base/os/toggles.h"

namespace bulkhead::os {
namespace {

using Nanoseconds = std::chrono::nanoseconds;

// Linux adds up other threads' time only at each tick.
constexpr Nanoseconds kUseWindow = std::chrono::milliseconds(20);
// Longer than a typical serial stretch between parallel ones.
constexpr Nanoseconds kUseMemory = std::chrono::milliseconds(250);

Nanoseconds time_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
}

// This process's CoreUse, in a form that per_process() can construct.
struct OwnCoreUse {
  CoreUse use{usable_cores(), time_on(CLOCK_MONOTONIC), time_on(CLOCK_PROCESS_CPUTIME_ID)};
};

}  // namespace

CoreUse::CoreUse(int cores, Time now, Time used)
    : nearly_all_(std::max(0.75 * cores, cores - 3.0)), window_start_(now), used_at_start_(used) {}

bool CoreUse::is_full(Time now, const std::function<Time()>& used) {
  if (Time start = window_start_;
      now - start >= kUseWindow && window_start_.compare_exchange_strong(start, now)) {
    const Time total = used();
    const Time by_program = total - used_at_start_.exchange(total) - Time(own_use_.exchange(0));
    if (by_program >= nearly_all_ * (now - start)) full_until_ = now + kUseMemory;
  }
  return now < full_until_.load();
}

bool program_fills_cores() {
  return is_on("full-cores") && per_process<OwnCoreUse>().use.is_full(time_on(CLOCK_MONOTONIC), [] {
    return time_on(CLOCK_PROCESS_CPUTIME_ID);
  });
}

void note_own_use(Nanoseconds time) { per_process<OwnCoreUse>().use.note_own(time); }

}  // namespace bulkhead::os
