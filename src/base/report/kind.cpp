#include "base/report/kind.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings/spelling.h"
#include "base/settings/values.h"

namespace bulkhead::report {
namespace {

constexpr std::array<std::string_view, 14> kKindNames{
    "fault",  "timeout",       "recovered", "leak", "overflow", "misuse",    "bad-access",
    "hazard", "uninitialized", "race",      "nan",  "held",     "unchecked", "mismatch"};

}  // namespace

std::string_view name(Kind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

std::optional<Kind> kind_named(std::string_view word) {
  using settings::is_word;
  std::string plain(word);
  std::ranges::replace(plain, '_', '-');
  for (std::size_t index = 0; index < kKindNames.size(); ++index) {
    const std::string known(kKindNames.at(index));
    if (is_word(plain, known) || is_word(plain, known + 's')) return static_cast<Kind>(index);
  }
  // The check that finds it stands for a kind too.
  if (is_word(word, "bounds")) return Kind::kBadAccess;
  if (is_word(word, "sync")) return Kind::kHazard;
  if (is_word(word, "init") || is_word(word, "uninitialised")) return Kind::kUninitialized;
  if (is_word(word, "verify") || is_word(word, "mismatches")) return Kind::kMismatch;
  if (is_word(word, "lost")) return Kind::kLeak;
  return std::nullopt;
}

std::string kind_names() { return fmt::to_string(fmt::join(kKindNames, ", ")); }

std::string suggest_kind(std::string_view word, std::string_view otherwise) {
  std::vector<std::string> names{"bounds", "sync", "init"};
  names.insert(names.end(), kKindNames.begin(), kKindNames.end());
  return settings::suggestion(word, names, otherwise);
}

}  // namespace bulkhead::report
