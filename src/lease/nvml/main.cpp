// bulkhead-nvml [--all]: prints "UUID MODE PID..." for each NVIDIA GPU that is not in the default compute
// mode, or for all. If NVML is installed and will not start, it prints "error CODE". NVML is vendor code, so
// like a driver it gets a process of its own.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <string_view>
#include <vector>

namespace {

using Gpu = void*;
constexpr int kSuccess = 0;
constexpr int kInsufficientSize = 7;
constexpr int kFunctionNotFound = 13;
constexpr int kDefaultMode = 0;

// nvmlProcessInfo_v2_t.
struct ProcessInfo {
  std::uint32_t pid = 0;
  std::uint64_t used_memory = 0;
  std::uint32_t gpu_instance = 0;
  std::uint32_t compute_instance = 0;
};

template <typename... Arguments>
int call(void* nvml, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(nvml, name));
  return function != nullptr ? function(arguments...) : kFunctionNotFound;
}

std::vector<ProcessInfo> users_of(void* nvml, Gpu gpu) {
  constexpr std::size_t kMostUsers = 1 << 16;
  for (std::vector<ProcessInfo> users(64); users.size() <= kMostUsers; users.resize(2 * users.size())) {
    auto count = static_cast<unsigned>(users.size());
    const int status = call(nvml, "nvmlDeviceGetComputeRunningProcesses_v2", gpu, &count, users.data());
    if (status == kInsufficientSize) continue;
    users.resize(status == kSuccess ? count : 0);
    return users;
  }
  return {};
}

void describe(void* nvml, unsigned index, bool in_any_mode) {
  Gpu gpu = nullptr;
  int mode = kDefaultMode;
  std::array<char, 96> uuid{};
  if (call(nvml, "nvmlDeviceGetHandleByIndex_v2", index, &gpu) != kSuccess ||
      call(nvml, "nvmlDeviceGetComputeMode", gpu, &mode) != kSuccess ||
      (mode == kDefaultMode && !in_any_mode) ||
      call(nvml, "nvmlDeviceGetUUID", gpu, uuid.data(), unsigned{uuid.size() - 1}) != kSuccess) {
    return;
  }
  std::printf("%s %d", &uuid[std::string_view("GPU-").size()], mode);
  // A process in another container may have no pid in this namespace.
  for (const ProcessInfo& user : users_of(nvml, gpu)) std::printf(" %u", user.pid != 0 ? user.pid : 1);
  std::printf("\n");
}

}  // namespace

int main(int argc, char** /*argv*/) {
  void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (nvml == nullptr) return 0;
  unsigned count = 0;
  int status = call(nvml, "nvmlInit_v2");
  if (status == kSuccess) status = call(nvml, "nvmlDeviceGetCount_v2", &count);
  if (status != kSuccess) std::printf("error %d\n", status);
  for (unsigned index = 0; index < count; ++index) describe(nvml, index, argc > 1);
  std::fclose(stdout);  // Gives the reader its end of file without waiting for nvmlShutdown.
  call(nvml, "nvmlShutdown");
}
