#include "worker/build/build_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <ctime>
#include <filesystem>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/cache/key.h"
#include "base/compiler/driver_variables.h"
#include "base/compiler/files.h"
#include "base/state/recipe.h"
#include "worker/build/build_environment.h"

namespace bulkhead::worker {
namespace {

std::optional<std::string> hash_of_text(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  cache::Key key;
  cache::mix(key, *text);
  return key.hex();
}

// With what is at the same places now. Nothing if that cannot be known, or if the date has changed.
std::optional<state::Inputs> read_again(state::Inputs inputs) try {
  if (!inputs.date.empty() && inputs.date != date_of_today()) return std::nullopt;
  for (state::IncludedFile& file : inputs.files)
    file.text = compiler::read_included(std::filesystem::path(inputs.directory) / file.name);
  return inputs;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace

std::string date_of_today() {
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const std::time_t now = std::time(nullptr);
  std::tm today{};
  localtime_r(&now, &today);
  return fmt::format("{} {:2} {}", kMonths.substr(3 * static_cast<std::size_t>(today.tm_mon), 3),
                     today.tm_mday, 1900 + today.tm_year);
}

bool are_current(const std::vector<state::Inputs>& inputs) {
  return std::ranges::all_of(inputs, [](const state::Inputs& earlier) {
    const std::optional<state::Inputs> now = read_again(earlier);
    return now && now->files == earlier.files;
  });
}

cache::Key key_of_step(const std::string& source, const state::BuildStep& step,
                       std::span<const std::string> identity) {
  const compiler::DriverVariables variables = driver_variables_of(step);
  cache::Key key;
  cache::mix(key, fmt::format("{} {} {}", identity.size(), step.headers.size(), step.has_options));
  for (const std::string& piece : identity) cache::mix(key, piece);
  for (const std::string* piece : {&source, &step.options, &variables.all}) cache::mix(key, *piece);
  for (const state::Header& header : step.headers) {
    cache::mix(key, header.name);
    cache::mix(key, header.source);
  }
  for (const std::string& folder : variables.include_folders) cache::mix(key, folder);
  return key;
}

cache::Key with_inputs(cache::Key key, const state::Inputs& inputs) {
  cache::mix(key, fmt::format("{} files on {}", inputs.files.size(), inputs.date));
  for (const state::IncludedFile& file : inputs.files) {
    cache::mix(key, file.name);
    cache::mix(key, hash_of_text(file.text).value_or(""));
  }
  return key;
}

Manifest Manifest::of(state::Inputs inputs) {
  inputs.directory.clear();
  for (state::IncludedFile& file : inputs.files) file.text = hash_of_text(file.text);
  return {std::move(inputs)};
}

std::optional<state::Inputs> Manifest::find_in(const std::string& directory) const {
  state::Inputs there = hashed;
  there.directory = directory;
  std::optional<state::Inputs> now = read_again(std::move(there));
  if (now && of(*now).hashed.files != hashed.files) now.reset();
  return now;
}

}  // namespace bulkhead::worker
