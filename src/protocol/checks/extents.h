#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/report/finding.h"

// Guesses the size of a launch's problem from its integer arguments, as evidence for hints.
namespace bulkhead::checks {

// The number of elements along one axis.
struct Extent {
  std::uint64_t value = 0;
  std::string name;  // Of the argument that holds it; empty if none does.

  // As the kernel would write it.
  std::string expression() const { return name.empty() ? std::to_string(value) : name; }
  // "W = 100".
  std::string text() const { return name.empty() ? expression() : name + " = " + std::to_string(value); }
};
using Extents = std::vector<Extent>;

// The launch's integer arguments that are greater than one.
Extents sizes_among(const report::LaunchFacts& launch);

// An extent for each of the launch's axes, such that `length` elements give each work-item a few, and `fits`
// is true. Arguments are tried first, then the global size, and then what the other axes leave.
std::optional<Extents> find_extents(const report::LaunchFacts& launch, std::uint64_t length,
                                    const std::function<bool(const Extents&)>& fits);

std::uint64_t items_within(const Extents& extents);

}  // namespace bulkhead::checks
