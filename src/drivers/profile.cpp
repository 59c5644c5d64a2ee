#include "drivers/profile.h"

#include <array>

namespace bulkhead::drivers {
namespace {

bool is_pocl(const Identity& device) {
  return device.platform_name.starts_with("Portable Computing Language");
}
bool is_nvidia(const Identity& device) { return device.platform_name.starts_with("NVIDIA CUDA"); }

bool is_single_threaded_pocl(const Identity& device) {
  return is_pocl(device) &&
         (device.device_name.starts_with("basic") || device.device_name.starts_with("cpu-minimal"));
}

struct Row {
  Trait trait;
  bool (*applies)(const Identity&);
  const char* evidence;
};

constexpr std::array kRows{
    Row{Trait::kCompilesEveryKernelForBinary, is_pocl,
        "PoCL 3.1 compiles a kernel at its first launch, but all of them when asked for the binary's size"},
    Row{Trait::kDefaultsToNewestLanguage, is_pocl, "PoCL 3.1: __OPENCL_C_VERSION__ is 300 with no -cl-std"},
    Row{Trait::kDefaultsToNewestLanguage, is_nvidia,
        "NVIDIA 580: __OPENCL_C_VERSION__ is 300 with no -cl-std"},
    Row{Trait::kAllowsUnlistedVariablesInOpenCl3, is_nvidia,
        "NVIDIA 580 builds program-scope variables as OpenCL C 3.0, and gives their size as 0"},
    Row{Trait::kRunsKernelsInsideEnqueue, is_single_threaded_pocl,
        "PoCL's basic device has no thread of its own"},
    Row{Trait::kTakesSmallWritesAtOnce, is_nvidia,
        "NVIDIA 580: a non-blocking write of up to 64 KiB has read its source when the call returns"},
};

}  // namespace

void Profile::add(const Identity& device) {
  for (const Row& row : kRows) {
    if (row.applies(device)) traits_.set(static_cast<std::size_t>(row.trait));
  }
}

}  // namespace bulkhead::drivers
