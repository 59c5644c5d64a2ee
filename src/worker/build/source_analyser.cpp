#include "worker/build/source_analyser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <filesystem>
#include <iterator>
#include <optional>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/cache/key.h"
#include "base/compiler/driver_variables.h"
#include "base/compiler/options.h"
#include "base/drivers/traits.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/front_end.h"
#include "protocol/wire/notices.h"
#include "worker/build/binary_sources.h"
#include "worker/build/build_environment.h"
#include "worker/build/build_inputs.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

// Each answer may open a branch that tests further macros.
constexpr int kMostRoundsOfQuestions = 16;
constexpr std::chrono::minutes kTimeForFrontEnd{2};

std::filesystem::path own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

checks::Observed observed_for(checks::Wanted wanted, const settings::Checks& check) {
  return wanted == checks::Wanted::kChecks ? checks::Observed{check.init, check.race, check.nan}
                                           : checks::Observed();
}

// Of a source's earlier versions, so that going back to one finds its binary.
constexpr std::size_t kMostManifests = 8;

// The driver may have read such a file before Clang did, and got another text.
bool has_changed_since(const state::Inputs& inputs, const timespec& start) {
  return std::ranges::any_of(inputs.files, [&](const state::IncludedFile& file) {
    struct stat status {};
    return file.text && stat((std::filesystem::path(inputs.directory) / file.name).c_str(), &status) == 0 &&
           std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) > std::tie(start.tv_sec, start.tv_nsec);
  });
}

}  // namespace

Compilation compilation_of(const state::Recipe& recipe, std::size_t step) {
  const std::vector<state::Inputs>& inputs = recipe.record.inputs;
  return {recipe.text, recipe.steps.at(step), step < inputs.size() ? inputs[step] : state::Inputs()};
}

std::vector<std::vector<Compilation>> variants_of(const state::Recipe& recipe) {
  using enum state::Recipe::Origin;
  if (recipe.origin == kIl || recipe.origin == kBuiltIn)
    throw std::runtime_error("its program did not come as OpenCL C");
  if (recipe.origin == kBinaries) {
    const std::optional<state::Recipe> source = recall_source(recipe);
    if (!source)
      throw std::runtime_error(
          "its program came as a binary with no source; turn off or delete the library's own cache, as with "
          "PYOPENCL_NO_CACHE=1");
    return variants_of(*source);
  }
  std::vector<std::vector<Compilation>> variants;
  if (recipe.origin == kLink) {
    variants.emplace_back();
    for (const state::Recipe& input : recipe.inputs)
      std::ranges::move(compilations_of(input), std::back_inserter(variants.back()));
    return variants;
  }
  if (recipe.steps.empty()) throw std::runtime_error("its program has not been built");
  std::set<std::string> options;
  for (std::size_t step = recipe.steps.size(); step-- != 0;) {
    if (options.insert(recipe.steps[step].options).second) variants.push_back({compilation_of(recipe, step)});
  }
  return variants;
}

std::vector<Compilation> compilations_of(const state::Recipe& recipe) {
  std::vector<std::vector<Compilation>> variants = variants_of(recipe);
  if (variants.size() != 1)
    throw std::runtime_error("its program was built with other options for each device");
  return std::move(variants.front());
}

SourceAnalyser::SourceAnalyser(const RealContext& context, const std::vector<std::string>& identity)
    : context_(context),
      identity_(identity),
      front_end_identity_(checks::front_end_identity(own_folder())),
      readings_(context),
      probe_(context, identity, readings_) {}

bool SourceAnalyser::are_devices_alike(const state::BuildStep& step) const {
  std::set<state::Bytes> names;
  for (cl_device_id device : step.devices.empty() ? context_.devices() : context_.devices(step.devices))
    names.insert(ask(context_.cl().clGetDeviceInfo, device, CL_DEVICE_NAME).value);
  return names.size() == 1;
}

cache::Key SourceAnalyser::key_of_unit(const std::string& source, const state::BuildStep& step) const {
  cache::Key key = key_of_step(source, step, identity_);
  cache::mix(key, front_end_identity_);
  cache::mix(key, fmt::to_string(fmt::join(step.devices, " ")));
  return key;
}

std::optional<cache::Key> SourceAnalyser::key_for(const std::vector<Compilation>& compilations,
                                                  Wanted wanted) const {
  cache::Key key;
  cache::mix(key, static_cast<char>(wanted) + wire::to_bytes(observed_for(wanted, context_.checks())));
  for (const auto& [source, step, inputs] : compilations) {
    if (!inputs.is_complete) return std::nullopt;
    cache::mix(key, with_inputs(key_of_unit(source, step), inputs).hex());
  }
  return key;
}

std::optional<checks::Analysis> SourceAnalyser::recall(const std::vector<Compilation>& compilations,
                                                       Wanted wanted) {
  const std::optional<cache::Key> key = key_for(compilations, wanted);
  return key ? readings_.load<checks::Analysis>(*key) : std::nullopt;
}

std::optional<state::Inputs> SourceAnalyser::recall_inputs(const std::string& source,
                                                           const state::BuildStep& step) {
  for (const Manifest& manifest :
       readings_.load<std::vector<Manifest>>(key_of_unit(source, step)).value_or(std::vector<Manifest>())) {
    if (std::optional<state::Inputs> inputs = manifest.find_in(step.directory)) return inputs;
  }
  return std::nullopt;
}

state::Inputs SourceAnalyser::find_inputs(const std::string& source, const state::BuildStep& step,
                                          const timespec& build_start) {
  checks::Analysis analysis = analyse({{source, step, {.date = date_of_today()}}}, Wanted::kInputs);
  state::Inputs& inputs = analysis.inputs;
  // An unknown option matters only if it may name a file, or change the search for those that are included.
  const compiler::Options options(step.options + driver_variables_of(step).options);
  inputs.is_complete &= options.understood || (inputs.files.empty() && !options.may_name_a_file);
  inputs.all_are_found &= options.understood;
  if (!analysis.error.empty() || !changed_driver_variables().empty()) return inputs;

  const cache::Key key = key_of_unit(source, step);
  auto manifests = readings_.load<std::vector<Manifest>>(key).value_or(std::vector<Manifest>());
  manifests.resize(std::min(manifests.size(), kMostManifests - 1));
  manifests.insert(manifests.begin(), Manifest::of(inputs));
  readings_.store(key, manifests);
  inputs.is_complete &= !has_changed_since(inputs, build_start);
  return inputs;
}

bool SourceAnalyser::plan_questions(const std::vector<Compilation>& compilations) {
  bool must_ask = false;
  for (const Compilation& each : compilations) must_ask |= probe_.plan(each.step, each.inputs.tested_macros);
  return must_ask;
}

checks::Job SourceAnalyser::job_for(const std::vector<Compilation>& compilations, Wanted wanted) {
  checks::Job job{.address_bits = wire::from_bytes<cl_uint>(
                      ask(context_.cl().clGetDeviceInfo, context_.device(0), CL_DEVICE_ADDRESS_BITS).value),
                  .joins_after_barriers = context_.profile().has(drivers::kMishandlesBranchesAfterBarriers),
                  .inlines_users_of_ids = context_.profile().has(drivers::kInlinesUsersOfIds),
                  .splits_warps = context_.profile().has(drivers::kSplitsWarpsAtAtomics),
                  .wanted = wanted,
                  .observed = observed_for(wanted, context_.checks())};
  for (const auto& [source, step, inputs] : compilations) {
    const compiler::DriverVariables variables = driver_variables_of(step);
    std::string driver_options = variables.options;
    for (const std::string& folder : variables.include_folders)
      driver_options += ' ' + compiler::include_option(folder);
    job.units.push_back(
        {compilations.size() == 1 ? "kernel.cl" : fmt::format("kernel-{}.cl", job.units.size() + 1), source,
         step.options, driver_options, step.directory, step.headers, inputs});
    if (are_devices_alike(step)) job.units.back().macros = probe_.ask(step, {});
  }
  return job;
}

checks::Analysis SourceAnalyser::run(const std::vector<Compilation>& compilations, Wanted wanted,
                                     const std::stop_token& stop) {
  checks::Job job = job_for(compilations, wanted);
  checks::Analysis analysis;
  bool is_for_first_device = false;
  for (int round = 0; round < kMostRoundsOfQuestions; ++round) {
    analysis = checks::run_front_end(own_folder(), job, kTimeForFrontEnd, stop);
    analysis.may_miss_branch |= is_for_first_device;
    if (analysis.questions.empty()) return analysis;
    for (std::size_t unit = 0; unit < job.units.size(); ++unit) {
      const state::BuildStep& step = compilations[unit].step;
      // The first device's branches can still show that a kernel stores an address.
      is_for_first_device |= !are_devices_alike(step);
      if (is_for_first_device && wanted != Wanted::kBehaviour)
        return {.error = "its context has devices of different kinds"};
      job.units[unit].macros = probe_.ask(step, analysis.questions.at(unit));
    }
  }
  analysis.error = "its source tests too many of the driver's macros, each within the last";
  return analysis;
}

checks::Analysis SourceAnalyser::analyse(const std::vector<Compilation>& compilations, Wanted wanted,
                                         const std::stop_token& stop) try {
  if (std::optional<checks::Analysis> known = recall(compilations, wanted)) return std::move(*known);
  const checks::Analysis analysis = run(compilations, wanted, stop);
  const std::optional<cache::Key> key = key_for(compilations, wanted);
  if (key && (analysis.error.empty() || !analysis.behaviour.kernels.empty()) &&
      changed_driver_variables().empty())
    readings_.store(*key, analysis);
  return analysis;
} catch (const DriverError& error) {
  return {.questions = {{}},
          .error = fmt::format("the driver could not be asked about its macros (error {})", error.status())};
} catch (const std::runtime_error& error) {
  return {.error = error.what()};
}

checks::Analysis SourceAnalyser::analyse_without_driver(const std::vector<Compilation>& compilations,
                                                        Wanted wanted) {
  checks::Job job = job_for(compilations, wanted);
  job.can_ask = false;
  checks::Analysis analysis = checks::run_front_end(own_folder(), job, kTimeForFrontEnd);
  analysis.error = "the driver could not be asked about its macros";
  return analysis;
}

}  // namespace bulkhead::worker
