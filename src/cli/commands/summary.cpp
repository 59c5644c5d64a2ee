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
#include "base/report/summary.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "protocol/control/messages.h"

namespace bulkhead::cli {

void Summary::take(const std::string& message) {
  const std::optional<control::TotalsOfProcess> latest = control::parse_totals(message);
  const os::MutexLock lock(mutex_);
  if (latest) by_process_[latest->process] = latest->totals;
}

void Summary::print(const std::map<report::Kind, std::uint64_t>& reports) {
  const os::MutexLock lock(mutex_);
  report::Totals totals;
  for (const auto& [process, each] : by_process_) totals += each;
  totals.reports = reports;
  report::say("summary of a run of " + settings::to_text(os::Clock::now() - start_),
              report::summary_text(totals));
}

}  // namespace bulkhead::cli
