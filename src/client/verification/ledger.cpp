#include "client/verification/ledger.h"

#include <CL/cl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "base/os/mutex.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/fault.h"
#include "client/verification/tape.h"

namespace bulkhead::verification {

std::string reason_for(const std::exception& error) {
  if (dynamic_cast<const supervisor::WorkerFailed*>(&error) != nullptr)
    return std::string("when they ran again, ") + error.what();
  if (dynamic_cast<const supervisor::NotAdmitted*>(&error) != nullptr) return "another job holds the device";
  const auto* refused = dynamic_cast<const supervisor::Error*>(&error);
  if (refused == nullptr) return error.what();
  if (refused->code() == CL_MEM_OBJECT_ALLOCATION_FAILURE)
    return "the device has no room for a second copy of their data";
  return "the second worker's driver refused them with " + report::status_name(refused->code());
}

std::string reason_for_obstacle(const std::string& obstacle_to_replay) {
  return "their context has no journal (" + obstacle_to_replay + ')';
}

void Ledger::count_unverified(const std::string& because) {
  const os::MutexLock lock(mutex_);
  // A notebook's closing line is never seen, and a process that is killed has none.
  if (unverified_[because]++ == 0 && because != kResultsVary && !is_exiting_)
    report::say("some launches are not verified: " + because);
}

void Ledger::count_unverified(TapedLaunch& launch, const std::string& because) {
  if (!std::exchange(launch.is_counted, true)) count_unverified(because);
}

void Ledger::count_unverified(Tape& tape, const std::string& because) {
  for (const Tape::Entry& entry : tape.entries) {
    if (entry.launch) count_unverified(*entry.launch, because);
  }
}

int Ledger::count_wrong_run(const std::string& device) {
  const os::MutexLock lock(mutex_);
  return ++wrong_runs_[device];
}

std::shared_ptr<Reputation> Ledger::reputation_of(std::uint64_t source, const std::string& kernel) {
  constexpr std::size_t kMostRemembered = 65536;
  const os::MutexLock lock(mutex_);
  if (reputations_.size() == kMostRemembered) reputations_.clear();
  std::shared_ptr<Reputation>& known = reputations_[{source, kernel}];
  if (!known) known = std::make_shared<Reputation>();
  return known;
}

std::string Ledger::closing_line() {
  constexpr std::size_t kMostReasons = 4;
  if (!has_context_) return "";
  const os::MutexLock lock(mutex_);
  std::string line =
      fmt::format("{} {} of {} {}, and found {}", settings::current().verify.share ? "audited" : "verified",
                  verified_.load(), launches_.load(), launches_ == 1 ? "launch" : "launches",
                  mismatches_ == 0   ? "no mismatch"
                  : mismatches_ == 1 ? "1 mismatch"
                                     : fmt::format("{} mismatches", mismatches_.load()));
  std::vector<std::pair<std::string, std::uint64_t>> reasons(unverified_.begin(), unverified_.end());
  std::ranges::stable_sort(reasons, std::greater(), [](const auto& reason) { return reason.second; });
  std::uint64_t others = 0;
  for (const auto& [because, count] : reasons | std::views::drop(kMostReasons)) others += count;
  for (const auto& [because, count] : reasons | std::views::take(kMostReasons))
    line += fmt::format(". {} not verified: {}", count, because);
  return others == 0 ? line : fmt::format("{}. {} not verified for other reasons", line, others);
}

}  // namespace bulkhead::verification
