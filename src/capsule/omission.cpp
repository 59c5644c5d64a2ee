#include "capsule/omission.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "capsule/capsule.h"

namespace bulkhead::capsule {

std::vector<state::Id> omitted_from(const Capsule& capsule, const std::vector<state::Id>& supplied) {
  std::vector<state::Id> omitted = capsule.memories();
  std::erase_if(omitted, [&](state::Id memory) {
    return capsule.object(memory).contents || std::ranges::count(supplied, memory) != 0;
  });
  return omitted;
}

std::vector<state::Id> smallest_omitted_within(std::uint64_t bytes, const Capsule& capsule) {
  std::vector<state::Id> kept = omitted_from(capsule);
  std::ranges::stable_sort(kept, {}, [&](state::Id memory) { return capsule.size_of(memory); });
  while (capsule.size_of(kept) > bytes) kept.pop_back();
  return kept;
}

std::optional<Omission> omission_in(const Capsule& capsule, const std::vector<state::Id>& supplied) {
  const std::vector<state::Id> omitted = omitted_from(capsule, supplied);
  if (!capsule.launch || omitted.empty()) return std::nullopt;
  const std::set<state::Id> owners(omitted.begin(), omitted.end());
  Omission omission{.bytes = capsule.size_of(omitted), .cause = capsule.omitted_because};
  for (std::size_t index = 0; index < capsule.launch->arguments.size(); ++index) {
    const state::Id memory = memory_of(capsule.launch->arguments[index]);
    if (memory != state::Id::kNone && owners.contains(capsule.view_of(memory).owner))
      omission.arguments.push_back(index);
  }
  return omission;
}

std::string describe(const Omission& omission) {
  const std::vector<std::size_t>& arguments = omission.arguments;
  const std::string owners =
      arguments.empty()
          ? "memory that no argument uses"
          : fmt::format("argument{} {}", arguments.size() == 1 ? "" : "s", fmt::join(arguments, ", "));
  return fmt::format("the capsule omits the contents of {} ({}){}{}", owners,
                     settings::size_text(omission.bytes), omission.cause.empty() ? "" : ": ", omission.cause);
}

std::string warning_about(const Omission& omission) {
  return describe(omission) + "; zeros take their place, so the kernel may not do what it did in the program";
}

}  // namespace bulkhead::capsule
