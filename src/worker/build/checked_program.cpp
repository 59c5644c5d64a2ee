#include "worker/build/checked_program.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/compiler/options.h"
#include "base/drivers/traits.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/program_maker.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kAllKernels = SIZE_MAX;
// A program that launches this many of its kernels is likely to launch the rest.
constexpr std::size_t kMostSingleBuilds = 4;

}  // namespace

bool is_chosen_for_checks(const std::string& kernel) {
  const std::vector<std::string>& patterns = settings::current().check_kernels;
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), kernel.c_str(), 0) == 0;
         });
}

CheckedProgram::CheckedProgram(const state::Recipe& recipe, SourceAnalyser& analyser,
                               const RealContext& context, BuildFunction build)
    : context_(context), build_(std::move(build)) {
  try {
    const std::vector<Compilation> compilations = compilations_of(recipe);
    for (const Compilation& compilation : compilations) unit_steps_.push_back(compilation.step);
    last_step_ = recipe.steps.back();
    analysis_ = analyser.analyse(compilations, SourceAnalyser::Wanted::kChecks);
  } catch (const std::runtime_error& error) {
    analysis_.error = error.what();
  }
}

const CheckedProgram::Build& CheckedProgram::build_for(const checks::Kernel& kernel, Form form) {
  std::map<std::size_t, Build>& builds = builds_.at(static_cast<std::size_t>(form));
  std::size_t selected = &kernel - analysis_.kernels.data();
  // Each build has program-scope variables of its own, so all launches must use the same.
  if (!builds.contains(selected) && (analysis_.has_variables || builds.size() >= kMostSingleBuilds ||
                                     context_.profile().has(drivers::kCompilesEveryKernelForBinary)))
    selected = kAllKernels;
  if (!builds.contains(selected)) builds[selected] = make(form, selected);
  return builds[selected];
}

CheckedProgram::Build CheckedProgram::make(Form form, std::size_t kernel) const try {
  using Action = state::BuildStep::Action;
  const bool is_thorough = form == Form::kThorough;
  const bool is_long = kernel == kAllKernels
                           ? std::ranges::any_of(analysis_.kernels, &checks::Kernel::is_long)
                           : analysis_.kernels.at(kernel).is_long;
  std::vector<state::Recipe> units;
  for (state::BuildStep step : unit_steps_) {
    step.action = unit_steps_.size() == 1 ? Action::kBuild : Action::kCompile;
    step.devices = last_step_.devices;
    step.has_options = true;
    step.options = compiler::options_for_generated_source(step.options);
    // So few registers leave room for a work-group of 1,024, and those levels are the quickest to build.
    if (context_.profile().has(drivers::kSpendsRegistersFreely)) {
      if (is_thorough || form == Form::kFrugal || analysis_.has_variables)
        step.options += " -cl-nv-maxrregcount=64";
      if (is_thorough) step.options += is_long ? " -cl-nv-opt-level=0" : " -cl-nv-opt-level=1";
    }
    step.headers.clear();
    std::string selection = form == Form::kLean ? fmt::format("#define {}\n", checks::kLeanForm) : "";
    if (kernel != kAllKernels) selection += fmt::format("#define {} {}\n", checks::kSelectedKernel, kernel);
    units.push_back(
        {.text = selection + (is_thorough ? analysis_.thorough_sources : analysis_.sources).at(units.size()),
         .steps = {std::move(step)}});
  }
  const state::BuildStep link =
      last_step_.action == Action::kLink
          ? last_step_
          : state::BuildStep{
                .action = Action::kLink, .devices = last_step_.devices, .directory = last_step_.directory};
  const state::Recipe linked{
      .origin = state::Recipe::Origin::kLink, .inputs = std::move(units), .steps = {link}};
  const MadeProgram made = build_(linked.inputs.size() == 1 ? linked.inputs.front() : linked);
  if (made.status == CL_SUCCESS) return {made.program};
  const std::string log =
      made.program
          ? made.program
                ->build_info(context_, link.devices.empty() ? 0 : link.devices.front(), CL_PROGRAM_BUILD_LOG)
                .value
          : "";
  const std::size_t error = log.find("error");
  return {
      .error =
          "the driver refused the source with checks" +
          (error == std::string::npos
               ? ""
               : " (" + log.substr(error, std::min<std::size_t>(log.find('\n', error) - error, 200)) + ')')};
} catch (const std::runtime_error& error) {
  return {.error = error.what()};
}

}  // namespace bulkhead::worker
