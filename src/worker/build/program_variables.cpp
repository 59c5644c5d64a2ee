#include "worker/build/program_variables.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "base/compiler/binaries.h"
#include "base/compiler/driver_variables.h"
#include "base/compiler/options.h"
#include "base/drivers/traits.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/wire/notices.h"
#include "worker/build/build_environment.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

// The optional feature of OpenCL C 3.0. A driver that lists it has to report the variables' size too.
bool lists_variables_as_feature(cl_device_id device) {
  return ask(api(device).clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_FEATURES)
             .value.find("__opencl_c_program_scope_global_variables") != std::string::npos;
}

// Without -cl-std, the specification asks for OpenCL C 1.x.
std::string default_language(cl_device_id device, const RealContext& context) {
  if (!context.profile().has(drivers::kDefaultsToNewestLanguage)) return "CL1.2";
  const std::string version = ask(api(device).clGetDeviceInfo, device, CL_DEVICE_VERSION).value;
  constexpr std::string_view kPrefix = "OpenCL ";
  return "CL" + version.substr(std::min(kPrefix.size(), version.size()), 3);
}

bool allows_variables(const std::string& language, cl_device_id device, const RealContext& context) {
  if (language.starts_with("CL1.")) return false;
  return !language.starts_with("CL3.") || lists_variables_as_feature(device) ||
         context.profile().has(drivers::kAllowsUnlistedVariablesInOpenCl3);
}

// Every language that a driver might take from the step's options and from its own variables.
std::vector<std::string> languages_of(const state::BuildStep& step, cl_device_id device,
                                      const RealContext& context) {
  std::vector<compiler::DriverVariables> candidates = changed_driver_variables();
  candidates.push_back(initial_driver_variables());
  candidates.push_back(driver_variables_of(step));
  std::vector<std::string> languages = compiler::Options(step.options).languages;
  // A variable may be meant for another driver, so it does not displace the default.
  if (languages.empty()) languages.push_back(default_language(device, context));
  for (const compiler::DriverVariables& variables : candidates)
    std::ranges::move(compiler::Options(variables.options).languages, std::back_inserter(languages));
  return languages;
}

bool language_rules_out_variables(const state::Recipe& recipe, cl_device_id device,
                                  const RealContext& context) {
  using enum state::Recipe::Origin;
  if (recipe.origin == kBuiltIn) return true;
  if (recipe.origin == kLink) {
    return std::ranges::all_of(recipe.inputs, [&](const state::Recipe& input) {
      return language_rules_out_variables(input, device, context);
    });
  }
  return recipe.origin == kSource && std::ranges::all_of(recipe.steps, [&](const state::BuildStep& step) {
           return std::ranges::none_of(languages_of(step, device, context), [&](const std::string& language) {
             return allows_variables(language, device, context);
           });
         });
}

}  // namespace

bool build_rules_out_variables(const state::Recipe& recipe, const RealProgram& program,
                               const RealContext& context) {
  for (state::DeviceIndex index = 0; index < context.devices().size(); ++index) {
    cl_device_id device = context.device(index);
    if (language_rules_out_variables(recipe, device, context)) continue;
    if (!lists_variables_as_feature(device) ||
        context.profile().has(drivers::kAllowsUnlistedVariablesInOpenCl3))
      return false;
    const wire::Answer size = program.build_info(context, index, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
    if (size.status != CL_SUCCESS || wire::from_bytes<std::size_t>(size.value) != 0) return false;
  }
  return true;
}

bool binaries_rule_out_variables(const RealProgram& program, const RealContext& context) try {
  // Where PoCL lists the feature, it keeps variables in a buffer of their own, which its binaries do not
  // show.
  if (context.profile().has(drivers::kCompilesEveryKernelForBinary) &&
      std::ranges::any_of(context.devices(), lists_variables_as_feature))
    return false;
  if (program.kernel_count() == 0) return true;
  std::vector<state::Bytes> binaries = program.binaries();
  std::erase(binaries, "");  // Of devices that it was not built for.
  return !binaries.empty() && std::ranges::all_of(binaries, compiler::shows_no_variables);
} catch (const DriverError&) {
  return false;
}

}  // namespace bulkhead::worker
