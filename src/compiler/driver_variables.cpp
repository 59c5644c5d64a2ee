#include "compiler/driver_variables.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "settings/values.h"

namespace bulkhead::compiler {
namespace {

bool holds_build_options(std::string_view name) {
  constexpr std::array<std::string_view, 7> kNames{
      "POCL_EXTRA_BUILD_FLAGS", "AMD_OCL_BUILD_OPTIONS",      "AMD_OCL_BUILD_OPTIONS_APPEND",
      "OCLGRIND_BUILD_OPTIONS", "CLOVER_EXTRA_BUILD_OPTIONS", "CLOVER_EXTRA_COMPILE_OPTIONS",
      "IGC_ExtraOCLOptions"};
  return std::ranges::find(kNames, name) != kNames.end();
}

bool may_change_builds(std::string_view name) {
  constexpr std::array<std::string_view, 12> kPrefixes{
      "POCL_",      "AMD_OCL_", "OCLGRIND_", "CLOVER_", "RUSTICL_",    "CLVK_",
      "CL_CONFIG_", "IGC_",     "NEO",       "TI_OCL_", "CUDA_FORCE_", "OverrideDefaultFP64"};
  // Cache settings are left out: a driver's cache folder often differs between jobs that build the same code.
  return name.find("CACHE") == std::string_view::npos &&
         std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

DriverVariables::DriverVariables(const std::vector<std::string>& environment) {
  const std::set<std::string_view> sorted(environment.begin(), environment.end());
  for (const std::string_view entry : sorted) {
    const std::string_view name = entry.substr(0, entry.find('='));
    const std::string_view value = entry.substr(std::min(name.size() + 1, entry.size()));
    if (may_change_builds(name)) all.append(entry).push_back('\0');
    if (holds_build_options(name)) options.append(" ").append(value);
    if (name == "CPATH" || name == "C_INCLUDE_PATH" || name == "CPLUS_INCLUDE_PATH") {
      std::ranges::move(settings::split(value, ':'), std::back_inserter(include_folders));
    }
  }
}

}  // namespace bulkhead::compiler
