#include "worker/build_inputs.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "cache/key.h"
#include "compiler/driver_variables.h"
#include "compiler/headers.h"
#include "compiler/includes.h"
#include "compiler/inputs.h"
#include "compiler/options.h"
#include "os/fd.h"
#include "os/read.h"
#include "settings/settings.h"
#include "state/recipe.h"
#include "worker/build_environment.h"

namespace bulkhead::worker {

BuildInputs::BuildInputs(const state::Recipe& recipe, std::span<const std::string> identity)
    : has_changed_variables(!changed_driver_variables().empty()) {
  std::map<std::filesystem::path, std::string> texts;
  for (const state::BuildStep& step : recipe.steps) {
    const compiler::DriverVariables variables = driver_variables_of(step);
    has_changed_variables |= variables != initial_driver_variables();
    if (recipe.origin != state::Recipe::Origin::kSource) continue;

    compiler::Build build{{recipe.text}, step.options, step.directory, variables};
    for (const state::Header& header : step.headers) build.sources.emplace_back(header.source);
    compiler::Headers found = compiler::headers_of(build);
    known &= found.complete;
    lacks_only_includes &= compiler::Options(step.options + variables.options).understood &&
                           !found.too_large && !compiler::has_hidden_input(recipe.text) &&
                           variables.include_folders.empty();
    has_includes |= !found.matches.empty() || !found.all_found;
    can_be_relocated &= std::ranges::none_of(found.matches, &compiler::Headers::Match::named_in_full) &&
                        variables.include_folders.empty() &&
                        compiler::Options(variables.options).include_folders.empty();
    if (recipe.steps.size() == 1 && step.action == state::BuildStep::Action::kBuild &&
        !settings::current().no_cache) {
      std::vector<std::string> pieces(identity.begin(), identity.end());
      pieces.emplace_back(step.has_options ? "options" : "no options");
      key = cache::key_for(build, found, pieces);
    }
    texts.merge(found.texts);
  }
  for (auto& [path, text] : texts) headers.push_back({path, std::move(text)});
  known &= !has_changed_variables;
  lacks_only_includes &= !has_changed_variables;
  if (!known) key.reset();
}

void BuildInputs::add_files(const std::vector<state::Header>& files, bool any_named_in_full) {
  for (const state::Header& file : files) {
    if (std::ranges::count(headers, file.name, &state::Header::name) == 0) headers.push_back(file);
  }
  can_be_relocated &= !any_named_in_full;
  known = true;
}

bool BuildInputs::are_as(const std::vector<state::Header>& earlier) const {
  if (known) return headers == earlier;
  return std::ranges::all_of(
             headers,
             [&](const state::Header& header) { return std::ranges::count(earlier, header) != 0; }) &&
         std::ranges::all_of(earlier, [](const state::Header& header) {
           return os::read_file(header.name) == header.source;
         });
}

bool may_print(const state::Recipe& recipe, const BuildInputs& inputs) {
  // Pasting tokens could spell the name in pieces.
  const auto mentions_printf = [](std::string_view text) {
    return text.find("printf") != std::string_view::npos || text.find("##") != std::string_view::npos;
  };
  return recipe.origin != state::Recipe::Origin::kSource || !inputs.known || inputs.has_includes ||
         mentions_printf(recipe.text) || mentions_printf(initial_driver_variables().options) ||
         std::ranges::any_of(recipe.steps, mentions_printf, &state::BuildStep::options);
}

RestoredHeaders::RestoredHeaders(const std::vector<state::Header>& headers) {
  std::string name = std::filesystem::temp_directory_path() / "bulkhead-headers-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) os::throw_errno("making a folder for saved headers");
  root_ = name;
  try {
    for (const state::Header& header : headers) {
      const std::filesystem::path path = copy_of(header.name);
      std::filesystem::create_directories(path.parent_path());
      if (!(std::ofstream(path) << header.source << std::flush)) os::throw_errno("writing a saved header");
    }
  } catch (...) {
    std::filesystem::remove_all(root_);
    throw;
  }
}

RestoredHeaders::~RestoredHeaders() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::filesystem::path RestoredHeaders::copy_of(const std::filesystem::path& absolute) const {
  return root_ / absolute.lexically_normal().relative_path();
}

state::BuildStep RestoredHeaders::relocate(state::BuildStep step) const {
  const compiler::Options options(step.options);
  step.options = options.others;
  for (const std::string& folder : options.include_folders) {
    const std::filesystem::path copy = copy_of(std::filesystem::path(step.directory) / folder);
    std::filesystem::create_directories(copy);
    step.options += ' ' + compiler::include_option(copy);
  }
  step.directory = copy_of(step.directory);
  std::filesystem::create_directories(step.directory);
  return step;
}

}  // namespace bulkhead::worker
