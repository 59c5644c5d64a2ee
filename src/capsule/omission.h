#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/state/fields.h"
#include "capsule/capsule.h"

// The contents that a capsule leaves out. Zeros stand in for them when it runs.
namespace bulkhead::capsule {

// Those of its memories whose contents `capsule` does not hold, less those that are `supplied` in another
// way.
std::vector<state::Id> omitted_from(const Capsule& capsule, const std::vector<state::Id>& supplied = {});

// Drops the largest of those until the rest have at most `bytes`.
std::vector<state::Id> smallest_omitted_within(std::uint64_t bytes, const Capsule& capsule);

// Says which contents a capsule leaves out and why, for a message to the user.
struct Omission {
  std::vector<std::size_t> arguments;  // The indexes of those that see omitted contents.
  std::uint64_t bytes = 0;
  std::string cause;
};

// Absent if nothing is omitted.
std::optional<Omission> omission_in(const Capsule& capsule, const std::vector<state::Id>& supplied = {});

// "the capsule omits the contents of arguments 0, 2 (3 GiB): CAUSE".
std::string describe(const Omission& omission);

// The same, followed by what that means for a run.
std::string warning_about(const Omission& omission);

}  // namespace bulkhead::capsule
