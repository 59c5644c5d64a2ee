#include "cli/commands/preemption.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "cli/commands/environment.h"
#include "lease/folder.h"
#include "lease/holder.h"
#include "lease/lease.h"
#include "lease/policy.h"
#include "lease/record.h"
#include "lease/table.h"
#include "protocol/control/progress.h"
#include "protocol/control/suspension.h"

namespace bulkhead::cli {
namespace {

constexpr const char* kPreemptionHold = "for an ordinary job";
// The end of a holder changes nothing in the table, so while anyone waits it is read this often.
constexpr std::chrono::milliseconds kLookInterval{100};
// After a refusal, another preemptible job is asked for this long.
constexpr std::int64_t kDeclineMilliseconds = 5000;

// Watches the lease table for a --preemptible job, and suspends that job while another needs its device.
class PreemptionWatcher {
 public:
  PreemptionWatcher(std::uint64_t job, const std::string& lease_dir, control::Suspension& suspension)
      : job_(job), folder_(lease_dir), suspension_(suspension) {}

  [[noreturn]] void run() {
    for (;;) {
      const std::uint32_t seen = table_.changes();
      if (is_wanted()) step_aside();
      const bool has_waiters = std::ranges::any_of(table_.entries(), [](const lease::Entry& entry) {
        return entry.record.holding == 0 && entry.record.resource_count != 0;
      });
      futex_.wait(seen, has_waiters ? std::optional(kLookInterval) : std::nullopt);
    }
  }

 private:
  bool is_wanted() const {
    return lease::jobs_to_preempt(table_.entries(), lease::monotonic_milliseconds()).contains(job_);
  }

  // Without a lease of the wrapper's, the job stops being in the way a moment before its suspension ends.
  bool is_no_longer_wanted() const {
    return !is_wanted() && std::ranges::any_of(table_.entries(), [&](const lease::Entry& entry) {
      return entry.record.preemptible_job == job_ && entry.record.holding != 0;
    });
  }

  void step_aside() try {
    suspension_.suspend(kPreemptionHold, {.is_cancelled = [this] { return is_no_longer_wanted(); }});
    report::say("suspended for an ordinary job; this one goes on when a device is free");
    suspension_.let_go(kPreemptionHold);
  } catch (const control::Cancelled&) {  // NOLINT(bugprone-empty-catch): the other job has stopped waiting.
  } catch (const std::runtime_error& error) {
    decline(error.what());
  }

  void decline(const std::string& because) const {
    report::say_once(because, "cannot step aside for an ordinary job: " + because);
    for (const lease::Entry& entry : table_.entries()) {
      if (entry.record.preemptible_job != job_) continue;
      lease::update_record(folder_, entry.record.ticket, [&](lease::Record& record) {
        record.declines_until = lease::monotonic_milliseconds() + kDeclineMilliseconds;
        record.answer.reason.assign(because);
      });
    }
  }

  const std::uint64_t job_;
  const lease::Folder folder_;
  const lease::Table table_{folder_};
  const lease::ChangeFutex futex_{folder_};
  control::Suspension& suspension_;
};

}  // namespace

std::uint64_t declare_preemptible() {
  const std::uint64_t job = 1 + lease::new_owner() % settings::kLargestPreemptibleJob;
  set_setting("preemptible-job", std::to_string(job));
  return job;
}

void step_aside_on_demand(std::uint64_t job, const std::string& lease_dir, control::Suspension& suspension) {
  os::start_thread("bulkhead-yield",
                   [watcher = std::make_shared<PreemptionWatcher>(job, lease_dir, suspension)] {
                     try {
                       watcher->run();
                     } catch (const std::exception& error) {
                       report::say(std::string("this job will no longer step aside: ") + error.what());
                     }
                   });
}

}  // namespace bulkhead::cli
