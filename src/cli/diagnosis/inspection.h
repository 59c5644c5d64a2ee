#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "capsule/capsule.h"
#include "cli/diagnosis/finding.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::diagnosis {

// Called with a description of each step before it starts.
using Progress = std::function<void(const std::string&)>;

// For a launch of that many work-items.
std::vector<std::string> oclgrind_flags(bool first_and_last_only, std::uint64_t items);

// The results of checking a launch with Oclgrind.
struct Inspection {
  std::optional<Finding> finding;  // The most serious one.
  std::vector<std::string> clean;  // The checks that ran to their end and found nothing.
  std::vector<std::string> gaps;   // What was not checked, and why.
  Duration launch_time{};          // Of one whole launch on Oclgrind.

  bool proves_a_bug() const { return finding && finding->defect != Defect::kUninitializedBranch; }
  bool clears_the_kernel() const { return !finding && gaps.empty() && !clean.empty(); }
};

// Checks a launch with Oclgrind in two rounds, so that the runs on real devices can come in between.
class Inspector {
 public:
  // `capsule` has a launch, and outlives this.
  Inspector(const Tools& tools, const capsule::Capsule& capsule, Progress progress);

  // Checks only the first and last work-groups, where most out-of-bounds accesses happen.
  void check_first_and_last_groups(Clock::time_point deadline);
  void check_everything(Clock::time_point deadline);

  const Inspection& inspection() const { return inspection_; }

 private:
  struct Check;

  void run_round(bool first_and_last_only, Clock::time_point deadline);
  void run_check(const Check& check, bool first_and_last_only, Clock::time_point deadline);
  void note_finding(const std::vector<Finding>& findings, const Trial& trial);
  void give_up(std::string gap);

  const capsule::Program& program_;
  Progress progress_;
  capsule::Launch launch_;
  std::uint64_t bytes_ = 0;
  std::optional<PreparedCapsule> prepared_;  // Reset when further checks would be useless.
  Inspection inspection_;
};

}  // namespace bulkhead::diagnosis
