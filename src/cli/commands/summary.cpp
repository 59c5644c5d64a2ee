#include "cli/commands/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "protocol/control/messages.h"

namespace bulkhead::cli {
namespace {

std::string kernel_table(const report::Totals& totals) {
  std::vector<std::pair<std::string, report::Totals::Kernel>> rows;
  std::size_t width = std::string("kernel").size();
  for (const auto& [name, kernel] : totals.kernels) {
    rows.emplace_back(name.empty() ? "(all others)" : report::escaped(name), kernel);
    width = std::max(width, rows.back().first.size());
  }
  if (rows.empty()) return "  no kernel ran\n";
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.time; });
  std::string text =
      fmt::format("  {:<{}}  {:>10}  {:>10}  {:>10}\n", "kernel", width, "launches", "time", "each");
  for (const auto& [name, kernel] : rows) {
    text += fmt::format("  {:<{}}  {:>10}  {:>10}  {:>10}\n", name, width, kernel.launches,
                        settings::to_text(kernel.time),
                        settings::to_text(kernel.time / std::max<std::int64_t>(
                                                            static_cast<std::int64_t>(kernel.launches), 1)));
  }
  return text;
}

// Rounded down, so that 100% means all.
std::string protection_line(const report::Totals& totals) {
  if (totals.with_context <= std::chrono::nanoseconds::zero()) return "";
  const double share = 1 - std::chrono::duration<double>(totals.unprotected) / totals.with_context;
  return fmt::format("  protected: {}% of the time with a context\n", std::floor(share * 100));
}

std::string reports_line(const std::map<report::Kind, std::uint64_t>& reports) {
  std::vector<std::string> counts;
  counts.reserve(reports.size());
  for (const auto& [kind, count] : reports) counts.push_back(fmt::format("{} {}", count, report::name(kind)));
  return counts.empty() ? "  reports: none\n" : fmt::format("  reports: {}\n", fmt::join(counts, ", "));
}

}  // namespace

void Summary::take(const std::string& message) {
  const std::optional<control::TotalsOfProcess> latest = control::parse_totals(message);
  const os::MutexLock lock(mutex_);
  if (latest) by_process_[latest->process] = latest->totals;
}

void Summary::print(const std::map<report::Kind, std::uint64_t>& reports) {
  const os::MutexLock lock(mutex_);
  report::Totals totals;
  for (const auto& [process, each] : by_process_) totals += each;
  report::say(
      "summary of a run of " + settings::to_text(os::Clock::now() - start_),
      kernel_table(totals) +
          fmt::format("  moved: {} to devices, {} to the host\n", settings::size_text(totals.bytes_to_device),
                      settings::size_text(totals.bytes_to_host)) +
          protection_line(totals) + reports_line(reports));
}

}  // namespace bulkhead::cli
