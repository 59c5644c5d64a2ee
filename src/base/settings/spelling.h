#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Guesses what a user meant by a mistyped name.
namespace bulkhead::settings {

// The name that `typed` misspells or abbreviates. Case, leading dashes and `_` for `-` do not count. Returns
// nothing unless exactly one name is close, because a wrong guess misleads more than none.
std::optional<std::string> nearest_name(std::string_view typed, std::span<const std::string> names);

// Advice for an error message: "did you mean NAME?" if there is a nearest name, or else `otherwise`.
std::string suggestion(std::string_view typed, std::span<const std::string> names,
                       std::string_view otherwise);

}  // namespace bulkhead::settings
