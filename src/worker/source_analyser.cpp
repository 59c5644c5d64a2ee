#include "worker/source_analyser.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <vector>

#include "cache/hash.h"
#include "cache/key.h"
#include "cache/store.h"
#include "checks/analysis.h"
#include "checks/front_end.h"
#include "drivers/traits.h"
#include "settings/settings.h"
#include "state/recipe.h"
#include "wire/archives.h"
#include "wire/notices.h"
#include "worker/binary_sources.h"
#include "worker/build_environment.h"
#include "worker/build_inputs.h"
#include "worker/driver.h"

namespace bulkhead::worker {
namespace {

// Each answer may open a branch that tests further macros.
constexpr int kMostRoundsOfQuestions = 16;
constexpr std::chrono::minutes kTimeForFrontEnd{2};

std::filesystem::path own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

checks::Observed observed_for(checks::Wanted wanted) {
  const settings::Checks& check = settings::current().check;
  return wanted == checks::Wanted::kChecks ? checks::Observed{check.init, check.race, check.nan}
                                           : checks::Observed();
}

void add_compilations(const state::Recipe& recipe, std::vector<Compilation>& all) {
  using enum state::Recipe::Origin;
  if (recipe.origin == kIl || recipe.origin == kBuiltIn)
    throw std::runtime_error("its program did not come as OpenCL C");
  if (recipe.origin == kBinaries) {
    const std::optional<state::Recipe> source = recall_source(recipe);
    if (!source) throw std::runtime_error("its program came as a binary that was not built under Bulkhead");
    return add_compilations(*source, all);
  }
  for (const state::Recipe& input : recipe.inputs) add_compilations(input, all);
  if (recipe.origin == kLink) return;
  const auto differs = [](const state::BuildStep& one, const state::BuildStep& other) {
    return one.options != other.options;
  };
  if (recipe.steps.empty() || (!recipe.steps.back().devices.empty() &&
                               std::ranges::adjacent_find(recipe.steps, differs) != recipe.steps.end()))
    throw std::runtime_error("its program was built with other options for each device");
  all.push_back({recipe, recipe.steps.back()});
}

}  // namespace

std::vector<Compilation> compilations_of(const state::Recipe& recipe) {
  std::vector<Compilation> all;
  add_compilations(recipe, all);
  return all;
}

std::optional<cache::Key> SourceAnalyser::key_for(const std::vector<Compilation>& compilations,
                                                  Wanted wanted) const {
  if (compilations.size() != 1 || !context_.compiler_identity()) return std::nullopt;
  const state::Recipe& recipe = compilations.front().recipe;
  BuildInputs inputs(recipe, identity_);
  if (!inputs.key || (!recipe.record.headers.empty() && recipe.record.headers != inputs.headers))
    return std::nullopt;
  cache::mix(*inputs.key, checks::front_end_identity(own_folder()) + static_cast<char>(wanted) +
                              wire::to_bytes(observed_for(wanted)));
  return inputs.key;
}

checks::Analysis SourceAnalyser::run(const std::vector<Compilation>& compilations, Wanted wanted) {
  const auto info = [this](cl_device_id device, cl_device_info name) {
    return ask(context_.cl().clGetDeviceInfo, device, name).value;
  };
  for (cl_device_id device : context_.devices()) {
    if (info(device, CL_DEVICE_NAME) != info(context_.device(0), CL_DEVICE_NAME))
      return {.error = "its context has devices of different kinds"};
  }
  checks::Job job{.address_bits = wire::from_bytes<cl_uint>(info(context_.device(0), CL_DEVICE_ADDRESS_BITS)),
                  .joins_after_barriers = context_.profile().has(drivers::kMishandlesBranchesAfterBarriers),
                  .wanted = wanted,
                  .observed = observed_for(wanted)};
  for (const auto& [recipe, step] : compilations) {
    job.units.push_back(
        {compilations.size() == 1 ? "kernel.cl" : fmt::format("kernel-{}.cl", job.units.size() + 1),
         recipe.text, step.options, driver_variables_of(step).options, step.directory, step.headers,
         recipe.record.headers, probe_.ask(step, {})});
  }
  for (int round = 0; round < kMostRoundsOfQuestions; ++round) {
    checks::Analysis analysis = checks::run_front_end(own_folder(), job, kTimeForFrontEnd);
    if (analysis.questions.empty()) return analysis;
    for (std::size_t unit = 0; unit < job.units.size(); ++unit)
      job.units[unit].macros = probe_.ask(compilations[unit].step, analysis.questions.at(unit));
  }
  return {.error = "its source tests too many of the driver's macros, each within the last"};
}

checks::Analysis SourceAnalyser::analyse(const std::vector<Compilation>& compilations, Wanted wanted) try {
  const cache::Store store(settings::current());
  const std::optional<cache::Key> key = key_for(compilations, wanted);
  checks::Analysis analysis;
  if (const std::optional<cache::Entry> cached = key ? store.load(*key) : std::nullopt) {
    wire::Reader().read_all(cached->binary, analysis);
    return analysis;
  }
  analysis = run(compilations, wanted);
  if (key && analysis.error.empty()) {
    cache::Entry entry;
    wire::Writer(entry.binary).write_all(analysis);
    store.store(*key, entry);
  }
  return analysis;
} catch (const DriverError& error) {
  return {.error = fmt::format("the driver could not be asked about its macros (error {})", error.status())};
} catch (const std::runtime_error& error) {
  return {.error = error.what()};
}

}  // namespace bulkhead::worker
