#include "client/icd/launch_counts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/settings/settings.h"

namespace bulkhead::icd {
namespace {

struct LaunchCounts {
  os::Mutex mutex;
  std::map<std::string, std::size_t> by_kernel;
};

}  // namespace

CountedLaunch::CountedLaunch(std::string kernel) : kernel_(std::move(kernel)) {
  auto& counts = os::per_process<LaunchCounts>();
  const os::MutexLock lock(counts.mutex);
  number_ = ++counts.by_kernel[kernel_];
}

CountedLaunch::~CountedLaunch() {
  if (is_confirmed_) return;
  auto& counts = os::per_process<LaunchCounts>();
  const os::MutexLock lock(counts.mutex);
  --counts.by_kernel[kernel_];
}

std::size_t CountedLaunch::number_if_captured() const {
  const auto is_this = [this](const settings::NthLaunch& wanted) {
    return wanted.kernel == kernel_ && wanted.number == number_;
  };
  return std::ranges::any_of(settings::current().capture, is_this) ? number_ : 0;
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

}  // namespace bulkhead::icd
