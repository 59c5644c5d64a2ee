#include "worker/build/binary_sources.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/cache/key.h"
#include "base/cache/store.h"
#include "base/compiler/driver_variables.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/wire/archives.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/codec.h"

namespace bulkhead::worker {
namespace {

// Programs differ on whether they keep a text binary's final zero.
cache::Key key_of_binary(std::string_view binary) {
  cache::Key key;
  cache::mix(key, "the source of a binary");
  cache::mix(key, wire::kProtocol);
  cache::mix(key, binary.substr(0, binary.find_last_not_of('\0') + 1));
  return key;
}

}  // namespace

void remember_source(const state::Bytes& binary, const state::Recipe& recipe) {
  const cache::Store store(settings::current());
  const bool is_binary = recipe.origin == state::Recipe::Origin::kBinaries;
  const std::optional<state::Recipe> source = is_binary ? recall_source(recipe) : recipe;
  if (!source || source->origin == state::Recipe::Origin::kIl ||
      source->origin == state::Recipe::Origin::kBuiltIn)
    return;
  state::Recipe kept = *source;
  kept.record.binary.clear();
  for (state::BuildStep& step : kept.steps) {
    // They may hold secrets, and only a driver's own matter.
    std::erase_if(step.environment_changes, [](const std::string& change) {
      return compiler::DriverVariables({change}).options.empty();
    });
  }
  state::Bytes entry;
  wire::Writer(entry).write_all(kept);
  store.store(key_of_binary(binary), entry);
}

std::optional<state::Recipe> recall_source(const state::Recipe& from_binaries) try {
  if (from_binaries.binaries.empty()) return std::nullopt;
  const std::optional<state::Bytes> entry =
      cache::Store(settings::current()).load(key_of_binary(from_binaries.binaries.front()));
  if (!entry) return std::nullopt;
  state::Recipe recipe;
  wire::Reader().read_all(*entry, recipe);
  return recipe;
} catch (const wire::Corrupt&) {
  return std::nullopt;
}

}  // namespace bulkhead::worker
