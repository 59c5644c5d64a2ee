#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace bulkhead::cache {

// A hash of all that a build's result depends on.
struct Key {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr)
  std::string hex() const;
};

// Folds `bytes` into `key`. Boundaries count: "ab" then "c" gives another key than "a" then "bc".
void mix(Key& key, std::string_view bytes);

}  // namespace bulkhead::cache
