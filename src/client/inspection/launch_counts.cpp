#include "client/inspection/launch_counts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <ranges>
#include <string>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/settings/settings.h"

namespace bulkhead::inspection {
namespace {

// How often this process has launched each kernel, so that --capture and --verify can name a launch by its
// number.
struct LaunchCounts {
  os::Mutex mutex;
  std::map<std::string, std::size_t> by_kernel;
};

}  // namespace

std::size_t count_launch(const std::string& kernel) {
  auto& counts = os::per_process<LaunchCounts>();
  const os::MutexLock lock(counts.mutex);
  return ++counts.by_kernel[kernel];
}

bool is_to_be_captured(const std::string& kernel, std::size_t number) {
  const auto is_this = [&](const settings::NthLaunch& wanted) {
    return wanted.kernel == kernel && wanted.number == number;
  };
  return std::ranges::any_of(settings::current().capture, is_this);
}

void take_back_launch(const std::string& kernel) {
  auto& counts = os::per_process<LaunchCounts>();
  const os::MutexLock lock(counts.mutex);
  --counts.by_kernel[kernel];
}

void mention_missed_captures() {
  auto& counts = os::per_process<LaunchCounts>();
  const os::MutexLock lock(counts.mutex);
  if (counts.by_kernel.empty()) return;
  for (const auto& [kernel, number] : settings::current().capture) {
    const auto launched = counts.by_kernel.find(kernel);
    if (launched == counts.by_kernel.end()) {
      report::say(fmt::format("--capture saved nothing of '{}': this process launched only {}", kernel,
                              fmt::join(counts.by_kernel | std::views::keys, ", ")));
    } else if (launched->second < number) {
      report::say(fmt::format("--capture saved no launch {} of '{}': this process launched it {}", number,
                              kernel, report::counted(launched->second, "time")));
    }
  }
}

}  // namespace bulkhead::inspection
