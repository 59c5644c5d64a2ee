#include "client/agent/summary_sender.h"

#include <chrono>
#include <cstdint>
#include <new>
#include <string>
#include <thread>

#include <fmt/format.h>
#include <unistd.h>
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/report/summary.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "lease/lease.h"
#include "protocol/control/channel.h"
#include "protocol/control/messages.h"

namespace bulkhead::agent {
namespace {

constexpr std::chrono::seconds kSendingInterval{1};

// The state with which this process sends its totals for --summary.
struct Sender {
  os::Mutex mutex;  // So that newer totals arrive last.
  std::uint64_t identity = lease::new_owner();
};

}  // namespace

void say_own_summary() {
  if (settings::current().summary != true) return;
  const report::Totals totals = report::totals_so_far();
  if (totals.with_context.count() != 0)
    report::say(fmt::format("summary of process {}", getpid()), report::summary_text(totals));
}

void send_totals() try {
  if (settings::current().summary_listeners.empty()) return;
  auto& sender = os::per_process<Sender>();
  const os::MutexLock lock(sender.mutex);
  const std::string text =
      control::to_text(control::TotalsOfProcess{sender.identity, report::totals_so_far()});
  for (const std::string& address : settings::current().summary_listeners)
    control::tell(address, control::request::kTotals, text, kSendingInterval);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next ones include these.
}

void keep_sending_totals() {
  if (settings::current().summary_listeners.empty()) return;
  os::start_thread("bulkhead-totals", [] {
    for (;;) {
      std::this_thread::sleep_for(kSendingInterval);
      send_totals();
    }
  });
}

}  // namespace bulkhead::agent
