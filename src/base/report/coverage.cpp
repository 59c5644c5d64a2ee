#include "base/report/coverage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/kind.h"
#include "base/report/listener.h"
#include "base/report/report.h"
#include "base/settings/settings.h"

namespace bulkhead::report {
namespace {

constexpr std::size_t kMostNamed = 3;  // Of reasons, and of the kernels that share one.

std::string some_of(const std::set<std::string>& kernels) {
  std::string text = fmt::format("'{}'", fmt::join(kernels | std::views::take(kMostNamed), "', '"));
  return kernels.size() > kMostNamed ? fmt::format("{} and {} more", text, kernels.size() - kMostNamed)
                                     : text;
}

// The kernels that this process has launched.
struct OwnCoverage {
  os::Mutex mutex;
  Coverage coverage GUARDED_BY(mutex);
  bool owes_line GUARDED_BY(mutex) = false;
};

}  // namespace

bool Coverage::add(const KernelCoverage& launch, bool is_suppressed) {
  const auto [known, is_new] = extents_.try_emplace(launch.kernel, launch.extent);
  const bool differs = known->second != launch.extent && known->second != Extent::kPart;
  if (differs) known->second = Extent::kPart;
  if (launch.extent == Extent::kFull || is_suppressed) return is_new || differs;
  return by_reason_[launch.because].insert(launch.kernel).second;
}

std::string Coverage::line() const {
  if (extents_.empty()) return "no kernel ran, so none was checked";
  const auto count = [&](Extent extent) {
    return static_cast<std::size_t>(std::ranges::count(extents_ | std::views::values, extent));
  };
  std::string text = fmt::format("checked {} in full", counted(count(Extent::kFull), "kernel"));
  if (count(Extent::kFull) == extents_.size()) return text;
  text += fmt::format(", {} in part and {} not at all", count(Extent::kPart), count(Extent::kNone));
  if (!has_gaps()) return text + ", as --suppress allows";

  std::vector<std::pair<std::string, std::set<std::string>>> reasons(by_reason_.begin(), by_reason_.end());
  std::ranges::stable_sort(reasons, std::greater(), [](const auto& reason) { return reason.second.size(); });
  for (const auto& [because, kernels] : reasons | std::views::take(kMostNamed))
    text += fmt::format(". {}: {}", some_of(kernels), because);
  if (reasons.size() > kMostNamed)
    text += fmt::format(". --report FILE lists {}", counted(reasons.size() - kMostNamed, "more reason"));
  return text;
}

void expect_coverage() {
  auto& own = os::per_process<OwnCoverage>();
  const os::MutexLock lock(own.mutex);
  own.owes_line |= settings::current().coverage_listeners.empty();
}

void publish(const KernelCoverage& launch) {
  const bool is_partial = launch.extent == Extent::kPart;
  const Report gap{.kind = Kind::kUnchecked,
                   .what = fmt::format("kernel '{}' is {}: {}", launch.kernel,
                                       is_partial ? "checked only in part" : "not checked", launch.because),
                   .kernel = launch.kernel,
                   .coverage = is_partial ? "part" : "none"};
  const bool is_silenced = is_suppressed(gap);
  auto& own = os::per_process<OwnCoverage>();
  const os::MutexLock lock(own.mutex);
  if (!own.coverage.add(launch, is_silenced)) return;
  // At once, so that a run still knows of a process that dies of a signal.
  bool is_heard = false;
  for (const std::string& address : settings::current().coverage_listeners)
    is_heard |= tell_listener(address, launch, is_silenced);
  own.owes_line |= !is_heard;
  if (launch.extent == Extent::kFull || is_silenced) return;
  write_to_report_files(gap);
  // A notebook's last line is never seen, and a process that is killed has none.
  if (!is_heard) say_once(launch.because, gap.what);
}

void say_coverage_at_exit() {
  auto& own = os::per_process<OwnCoverage>();
  const os::MutexLock lock(own.mutex);
  if (own.owes_line) say(own.coverage.line());
}

}  // namespace bulkhead::report
