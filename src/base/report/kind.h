#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead::report {

// Listeners of other versions get these numbers, so new ones go last.
enum class Kind : std::uint8_t {
  kFault,
  kTimeout,
  kRecovered,
  kLeak,
  kOverflow,
  kMisuse,
  kBadAccess,
  kHazard,
  kUninitialized,
  kRace,
  kNan,
  kHeld,  // No report has it. For --fail-on and --suppress, it is a leak that the program still points to.
  kUnchecked,  // No bug, so it fails a run only if --fail-on names it.
  kMismatch,
};

// The value of "kind" in JSON.
std::string_view name(Kind kind);

// The kind that a user means by that word.
std::optional<Kind> kind_named(std::string_view word);
// "fault, timeout, ...", for an error message.
std::string kind_names();
// Advice for a word that is no kind: the kind that it misspells, or else `otherwise`.
std::string suggest_kind(std::string_view word, std::string_view otherwise);

}  // namespace bulkhead::report
