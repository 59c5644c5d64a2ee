#include "base/settings/spelling.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/settings/values.h"

namespace bulkhead::settings {
namespace {

// A shorter word is close to too many names.
constexpr std::size_t kShortestGuessed = 3;
constexpr std::size_t kShortestWithTwoSlips = 8;

std::string plain_spelling(std::string_view name) {
  std::string plain = lower_case(trimmed(name));
  std::ranges::replace(plain, '_', '-');
  return plain.erase(0, plain.find_first_not_of('-'));
}

// Counts the letters to add, drop, change or swap with a neighbour to turn one word into the other.
std::size_t slips_between(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above;
  for (std::size_t i = 1; i <= one.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= other.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (one[i - 1] == other[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view typed, std::span<const std::string> names) {
  const std::string word = plain_spelling(typed);
  if (word.size() < kShortestGuessed) return std::nullopt;
  const std::size_t most_slips = word.size() < kShortestWithTwoSlips ? 1 : 2;

  // An abbreviation ranks behind every misspelling.
  std::size_t best_rank = most_slips + 1;
  std::vector<std::string> best;
  for (const std::string& name : names) {
    const std::string plain = plain_spelling(name);
    const std::size_t slips = slips_between(word, plain);
    if (slips > most_slips && !plain.starts_with(word)) continue;
    const std::size_t rank = std::min(slips, most_slips + 1);
    if (rank < best_rank) best.clear();
    best_rank = std::min(rank, best_rank);
    if (rank == best_rank && std::ranges::count(best, name) == 0) best.push_back(name);
  }
  return best.size() == 1 ? std::optional(best.front()) : std::nullopt;
}

std::string suggestion(std::string_view typed, std::span<const std::string> names,
                       std::string_view otherwise) {
  const std::optional<std::string> name = nearest_name(typed, names);
  return name ? "did you mean " + *name + '?' : std::string(otherwise);
}

}  // namespace bulkhead::settings
