#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/headers.h"
#include "compiler/inputs.h"

namespace bulkhead::cache {

// A hash of all that a build's result depends on.
struct Key {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr)
  std::string hex() const;
};

// `headers` are the build's, and `identity` is the device's name, the driver's version and the like.
//
// Returns nullopt if the inputs cannot be known: an include through a macro or one that is not found,
// __has_include, __DATE__, or an option that is not understood. A header can change during a build, so find
// the headers again afterwards, and store the result only if they are unchanged.
std::optional<Key> key_for(const compiler::Build& build, const compiler::Headers& headers,
                           std::span<const std::string> identity);

}  // namespace bulkhead::cache
