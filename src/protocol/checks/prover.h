#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "base/state/launch.h"
#include "protocol/checks/outline.h"

// Proves accesses safe, by running an Outline on intervals in place of numbers.
namespace bulkhead::checks {

// What is known of a launch. Without any of it, a proof holds for every launch.
struct KnownLaunch {
  state::Range offset;
  state::Range global;
  state::Range local;
  // For each parameter: an integer's bits, or the size of a pointer's memory.
  std::vector<std::optional<std::uint64_t>> arguments;

  bool operator==(const KnownLaunch&) const = default;
};

// The accesses of a kernel that may be bad. Nothing if the kernel is not understood, or if `steps` run out.
// Subtracts the steps that it takes.
std::optional<std::set<std::int64_t>> doubtful_accesses(const Outline& outline, std::uint32_t kernel,
                                                        const KnownLaunch& launch, std::int64_t& steps);

}  // namespace bulkhead::checks
