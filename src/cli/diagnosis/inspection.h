#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/report/finding.h"
#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/oclgrind_log.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::diagnosis {

// Called with a description of each step before it starts.
using Progress = std::function<void(const std::string&)>;

std::vector<std::string> oclgrind_flags(bool first_and_last_only, const state::Launch& launch);

// The results of checking a launch with Oclgrind.
struct Inspection {
  std::optional<report::Finding> finding;  // The most serious one, which may come from checks on a device.
  std::string summary;                     // These three are about that finding.
  std::string hint;
  std::string oclgrind_said;
  std::vector<std::string> clean;  // The checks that ran to their end and found nothing.
  std::vector<std::string> gaps;   // What was not checked, and why.
  bool has_vectors = false;        // In the source.
  Duration launch_time{};          // Of one whole launch on Oclgrind.

  bool is_from_device() const { return finding && oclgrind_said.empty(); }
  // Oclgrind takes a vector with one unset lane as wholly unset. And what is stored in local memory may
  // never be used.
  bool is_suspicion(const report::Finding& found) const {
    return found.defect == report::Defect::kUninitializedBranch ||
           (found.defect == report::Defect::kUninitialized && (has_vectors || found.memory != "global"));
  }
  bool proves_a_bug() const { return finding && !is_suspicion(*finding); }
  bool clears_the_kernel() const { return !finding && gaps.empty() && !clean.empty(); }
};

// Checks a launch with Oclgrind in two rounds, so that the runs on real devices can come in between.
class Inspector {
 public:
  // `capsule` has a launch.
  Inspector(const Tools& tools, capsule::Capsule capsule, Progress progress);

  // Checks only the first and last work-groups, where most out-of-bounds accesses happen.
  void check_first_and_last_groups(Clock::time_point deadline);
  void check_everything(Clock::time_point deadline);

  const Inspection& inspection() const { return inspection_; }

 private:
  struct Check;

  void run_round(bool first_and_last_only, Clock::time_point deadline);
  void run_check(const Check& check, bool first_and_last_only, Clock::time_point deadline);
  void note_finding(const std::vector<OclgrindError>& errors, const Trial& trial);
  void give_up(std::string gap);

  Progress progress_;
  capsule::Capsule checked_;  // With the program as the user wrote it, and the buffers that Oclgrind gets.
  std::optional<PreparedCapsule> prepared_;  // Reset when further checks would be useless.
  Inspection inspection_;
};

}  // namespace bulkhead::diagnosis
