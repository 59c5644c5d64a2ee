#include "cache/key.h"

#include <fmt/format.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cache/hash.h"
#include "compiler/headers.h"
#include "compiler/inputs.h"
#include "compiler/options.h"

namespace bulkhead::cache {

std::string Key::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

std::optional<Key> key_for(const compiler::Build& build, const compiler::Headers& headers,
                           std::span<const std::string> identity) {
  const compiler::Options options(std::string(build.options) + build.variables.options);
  if (!options.understood || !headers.complete || !headers.all_found) return std::nullopt;

  Key key;
  for (const std::string_view piece : {build.options, std::string_view(build.variables.all)}) mix(key, piece);
  mix(key, fmt::format("{} {}", build.sources.size(), identity.size()));
  for (const std::string_view source : build.sources) mix(key, source);
  for (const std::string& piece : identity) mix(key, piece);
  // Hashes paths as written, not absolute, so that a job keeps its keys when it moves to another folder.
  std::map<std::filesystem::path, std::size_t> numbers;
  for (const compiler::Headers::Match& match : headers.matches) {
    const auto [number, is_new] = numbers.try_emplace(match.path, numbers.size());
    mix(key, match.spelled.native());
    mix(key, std::to_string(number->second));
    if (is_new) mix(key, headers.texts.at(match.path));
  }
  return key;
}

}  // namespace bulkhead::cache
