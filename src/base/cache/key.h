#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace bulkhead::cache {

// A hash of all that a build's result depends on.
struct Key {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr)
  std::string hex() const;
};

}  // namespace bulkhead::cache
