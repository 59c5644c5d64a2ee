#include "protocol/checks/extents.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/report/finding.h"

namespace bulkhead::checks {
namespace {

constexpr std::uint64_t kMostElementsPerItem = 16;
constexpr std::size_t kMostSizes = 16;

// Tries each choice for the axes that `chosen` has yet to cover. `left` is the length divided by those so
// far.
bool extend(Extents& chosen, const Extents& sizes, const report::LaunchFacts& launch, std::uint64_t left,
            const std::function<bool(const Extents&)>& fits) {
  if (chosen.size() == launch.global.size()) return left <= kMostElementsPerItem && fits(chosen);
  Extents choices = sizes;
  choices.insert(choices.end(), {{launch.global[chosen.size()]}, {left}});
  for (const Extent& choice : choices) {
    if (choice.value == 0 || left % choice.value != 0) continue;
    chosen.push_back(choice);
    if (extend(chosen, sizes, launch, left / choice.value, fits)) return true;
    chosen.pop_back();
  }
  return false;
}

}  // namespace

Extents sizes_among(const report::LaunchFacts& launch) {
  Extents sizes;
  for (const report::LaunchFacts::Argument& argument : launch.arguments) {
    std::uint64_t value = 0;
    const char* const end = argument.value.data() + argument.value.size();
    const bool is_integer = argument.type != "float" && argument.type != "double" &&
                            std::from_chars(argument.value.data(), end, value).ptr == end;
    if (is_integer && !argument.name.empty() && value > 1 && sizes.size() < kMostSizes)
      sizes.push_back({value, argument.name});
  }
  return sizes;
}

std::optional<Extents> find_extents(const report::LaunchFacts& launch, std::uint64_t length,
                                    const std::function<bool(const Extents&)>& fits) {
  const bool has_offset = std::ranges::any_of(launch.offset, [](std::uint64_t each) { return each != 0; });
  Extents chosen;
  if (length == 0 || has_offset || launch.global.empty() ||
      !extend(chosen, sizes_among(launch), launch, length, fits))
    return std::nullopt;
  return chosen;
}

std::uint64_t items_within(const Extents& extents) {
  std::uint64_t items = 1;
  for (const Extent& extent : extents) items *= extent.value;
  return items;
}

}  // namespace bulkhead::checks
