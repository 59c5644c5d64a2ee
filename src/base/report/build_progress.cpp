#include "base/report/build_progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <new>
#include <thread>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/status_line.h"
#include "base/settings/settings.h"

namespace bulkhead::report {
namespace {

constexpr std::chrono::seconds kQuietTime{3};
constexpr std::chrono::seconds kLongestPause{1};  // Between builds that the user waits for as one.
constexpr std::chrono::milliseconds kTick{250};

// This process's latest series of builds.
struct Series {
  os::Mutex mutex;
  int begun GUARDED_BY(mutex) = 0;
  int running GUARDED_BY(mutex) = 0;
  os::Clock::time_point start GUARDED_BY(mutex);
  os::Clock::time_point last_end GUARDED_BY(mutex);
  bool has_thread GUARDED_BY(mutex) = false;
  StatusLine line GUARDED_BY(mutex);
};

// A job in the background would write over the shell's prompt.
bool owns_a_terminal() { return tcgetpgrp(STDERR_FILENO) == getpgrp(); }

void show_while_building() try {
  auto& series = os::per_process<Series>();
  for (;;) {
    std::this_thread::sleep_for(kTick);
    const os::MutexLock lock(series.mutex);
    series.has_thread = series.running != 0;
    if (!series.has_thread) return;
    const auto taken = std::chrono::floor<std::chrono::seconds>(os::Clock::now() - series.start);
    if (taken >= kQuietTime && owns_a_terminal())
      series.line.show(
          fmt::format("building program {} with checks, {}s so far", series.begun, taken.count()));
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the builds go on unseen.
}

}  // namespace

BuildProgress::BuildProgress() : is_counted_(settings::checks().bounds && isatty(STDERR_FILENO) != 0) {
  if (!is_counted_) return;
  auto& series = os::per_process<Series>();
  const os::MutexLock lock(series.mutex);
  if (!series.has_thread) os::start_thread("bulkhead-builds", show_while_building);
  series.has_thread = true;
  if (series.running++ == 0 && os::Clock::now() - series.last_end > kLongestPause) {
    series.start = os::Clock::now();
    series.begun = 0;
  }
  ++series.begun;
}

// The line goes before the program can print anything.
BuildProgress::~BuildProgress() {
  if (!is_counted_) return;
  auto& series = os::per_process<Series>();
  const os::MutexLock lock(series.mutex);
  --series.running;
  series.last_end = os::Clock::now();
  series.line.erase();
}

}  // namespace bulkhead::report
