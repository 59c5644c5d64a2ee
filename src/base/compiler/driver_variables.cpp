#include "base/compiler/driver_variables.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/text.h"

namespace bulkhead::compiler {
namespace {

bool holds_build_options(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"POCL_EXTRA_BUILD_FLAGS", "AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND",
       "OCLGRIND_BUILD_OPTIONS", "CLOVER_EXTRA_BUILD_OPTIONS", "CLOVER_EXTRA_COMPILE_OPTIONS",
       "IGC_ExtraOCLOptions", "InjectApiBuildOptions", "InjectInternalBuildOptions"});
  return std::ranges::find(kNames, name) != kNames.end();
}

bool may_change_builds(std::string_view name) {
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"POCL_", "OCLGRIND_", "CLVK_", "TI_OCL_", "CUDA_FORCE_",
                                       // ROCm.
                                       "AMD_OCL_", "AMD_COMGR_", "GPU_ENABLE_", "GPU_MAX_WORKGROUP_SIZE",
                                       "HSA_XNACK", "HSA_OVERRIDE_", "DEVICE_LIB_PATH",
                                       // Intel.
                                       "CL_CONFIG_", "IGC_", "NEO", "OverrideDefaultFP64",
                                       "InjectApiBuildOptions", "InjectInternalBuildOptions",
                                       // Mesa.
                                       "CLOVER_", "RUSTICL_", "CLC_DEBUG", "NIR_", "LP_", "GALLIVM_",
                                       "AMD_DEBUG", "ACO_DEBUG", "INTEL_DEBUG"});
  // Cache settings are left out: a driver's cache folder often differs between jobs that build the same code.
  return name.find("CACHE") == std::string_view::npos &&
         std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool may_affect_driver(std::string_view entry) {
  constexpr auto kKnownToBeHarmless = std::to_array<std::string_view>(
      {// Shells and launchers.
       "_=", "SHLVL=", "PWD=", "OLDPWD=", "PATH=", "LC_CTYPE=", "PYTHON", "PYENV_", "VIRTUAL_ENV", "CONDA_",
       "JAVA_", "CLASSPATH=",
       // Python's packages set these as they are imported.
       "OPENBLAS_", "GOTOBLAS_", "KMP_DUPLICATE_LIB_OK=", "KMP_INIT_AT_FORK=", "QT_", "OPENCV_",
       "PYOPENCL_"});
  return std::ranges::none_of(kKnownToBeHarmless,
                              [&](std::string_view start) { return entry.starts_with(start); });
}

DriverVariables::DriverVariables(const std::vector<std::string>& environment) {
  const std::set<std::string_view> sorted(environment.begin(), environment.end());
  for (const std::string_view entry : sorted) {
    const std::string_view name = entry.substr(0, entry.find('='));
    const std::string_view value = entry.substr(std::min(name.size() + 1, entry.size()));
    if (may_change_builds(name)) all.append(entry).push_back('\0');
    if (holds_build_options(name)) options.append(" ").append(value);
    if (name == "CPATH" || name == "C_INCLUDE_PATH" || name == "CPLUS_INCLUDE_PATH") {
      std::ranges::move(os::split(value, ':'), std::back_inserter(include_folders));
    }
  }
}

}  // namespace bulkhead::compiler
