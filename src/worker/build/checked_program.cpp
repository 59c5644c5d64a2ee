#include "worker/build/checked_program.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/compiler/options.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/program_maker.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

state::Recipe checked_recipe(const state::Recipe& original, const std::vector<Compilation>& compilations,
                             std::vector<std::string> sources) {
  using Action = state::BuildStep::Action;
  std::vector<state::Recipe> units;
  for (const Compilation& compilation : compilations) {
    state::BuildStep step = compilation.step;
    step.action = compilations.size() == 1 ? Action::kBuild : Action::kCompile;
    step.devices = original.steps.back().devices;
    step.has_options = true;
    step.options = compiler::options_for_generated_source(step.options);
    step.headers.clear();
    units.push_back({.text = std::move(sources.at(units.size())), .steps = {std::move(step)}});
  }
  if (units.size() == 1) return std::move(units.front());
  state::BuildStep link = original.steps.back();
  if (link.action != Action::kLink)
    link = {.action = Action::kLink, .devices = link.devices, .directory = link.directory};
  return {.origin = state::Recipe::Origin::kLink, .inputs = std::move(units), .steps = {std::move(link)}};
}

std::string first_error_in(const std::string& log) {
  const std::size_t error = log.find("error");
  return error == std::string::npos
             ? ""
             : " (" + log.substr(error, std::min<std::size_t>(log.find('\n', error) - error, 200)) + ')';
}

}  // namespace

bool is_chosen_for_checks(const std::string& kernel) {
  const std::vector<std::string>& patterns = settings::current().check_kernels;
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), kernel.c_str(), 0) == 0;
         });
}

std::shared_ptr<const CheckedProgram> build_with_checks(const state::Recipe& recipe, SourceAnalyser& analyser,
                                                        const RealContext& context,
                                                        const BuildFunction& build) {
  const auto checked = std::make_shared<CheckedProgram>();
  checks::Analysis& analysis = checked->analysis;
  try {
    const std::vector<Compilation> compilations = compilations_of(recipe);
    analysis = analyser.analyse(compilations, SourceAnalyser::Wanted::kChecks);

    if (!analysis.error.empty()) return checked;
    const state::Recipe with_checks = checked_recipe(recipe, compilations, std::move(analysis.sources));
    const MadeProgram made = build(with_checks);
    if (made.status == CL_SUCCESS) {
      checked->program = made.program;
    } else {
      const std::vector<state::DeviceIndex>& devices = with_checks.steps.back().devices;
      const std::string log =
          made.program
              ? made.program->build_info(context, devices.empty() ? 0 : devices.front(), CL_PROGRAM_BUILD_LOG)
                    .value
              : "";
      analysis.error = "the driver refused the source with checks" + first_error_in(log);
    }
  } catch (const std::runtime_error& error) {
    analysis.error = error.what();
  }
  return checked;
}

}  // namespace bulkhead::worker
