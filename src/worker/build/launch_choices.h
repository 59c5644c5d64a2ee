#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/outline.h"
#include "protocol/checks/prover.h"

namespace bulkhead::worker {

// Decides how much checking each launch of a program's kernels gets. It counts, and reads no clock, so a
// program gets the same choices on every run.
class LaunchChoices {
 public:
  // Counts the launch. The counts begin again when `fresh_starts` changes.
  bool is_due_for_thorough_form(const std::string& kernel, const state::Launch& launch,
                                std::uint32_t fresh_starts);
  // Whether no access of the launch can be bad, so that it needs no checks.
  bool is_proved_safe(const checks::Outline& outline, const std::string& kernel, checks::KnownLaunch launch);

 private:
  struct Launches {
    std::uint64_t count = 0;
    std::uint64_t items = 0;
  };
  struct Proofs {
    // An argument that one of these leaves unknown may have any value.
    std::vector<std::pair<checks::KnownLaunch, bool>> verdicts;
    std::vector<std::optional<std::uint64_t>> latest_arguments;
    std::int64_t steps = 2'000'000;
  };

  std::map<std::pair<std::string, std::optional<state::Size3>>, Launches> launches_;
  std::uint32_t fresh_starts_ = 0;
  std::map<std::string, Proofs> proofs_;
};

}  // namespace bulkhead::worker
