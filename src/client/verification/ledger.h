#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "client/verification/tape.h"

namespace bulkhead::verification {

// Counts what has become of the process's launches, for the closing line. Any thread may use it.
class Ledger {
 public:
  static Ledger& instance() { return os::per_process<Ledger>(); }

  void note_context() { has_context_ = true; }
  // From now on, only the closing line gives reasons.
  void note_exit() { is_exiting_ = true; }
  void count_launch() { ++launches_; }
  // These three count a launch only once, however often it is run.
  void count_verified(TapedLaunch& launch) { verified_ += std::exchange(launch.is_counted, true) ? 0 : 1; }
  void count_unverified(TapedLaunch& launch, const std::string& because);
  void count_unverified(Tape& tape, const std::string& because);
  void count_unverified(const std::string& because);

  // Return how many there have been: in all, and on that device.
  std::uint64_t count_mismatch() { return ++mismatches_; }
  int count_wrong_run(const std::string& device);

  std::shared_ptr<Reputation> reputation_of(std::uint64_t source, const std::string& kernel);

  // Empty if the process has had no context.
  std::string closing_line();

 private:
  std::atomic<bool> has_context_{false};
  std::atomic<bool> is_exiting_{false};
  std::atomic<std::uint64_t> launches_{0};
  std::atomic<std::uint64_t> verified_{0};
  std::atomic<std::uint64_t> mismatches_{0};
  os::Mutex mutex_;
  std::map<std::string, std::uint64_t> unverified_ GUARDED_BY(mutex_);  // By reason.
  std::map<std::string, int> wrong_runs_ GUARDED_BY(mutex_);
  std::map<std::pair<std::uint64_t, std::string>, std::shared_ptr<Reputation>> reputations_
      GUARDED_BY(mutex_);
};

// These are the reasons why launches were not verified, as clauses about them.
std::string reason_for(const std::exception& error);
std::string reason_for_obstacle(const std::string& obstacle_to_replay);
inline constexpr const char* kResultsVary = "their kernels' results vary by themselves";

}  // namespace bulkhead::verification
