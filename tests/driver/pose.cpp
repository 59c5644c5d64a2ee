// What other vendors' drivers say of themselves. README.md says where each habit was read.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <map>
#include <sstream>
#include <vector>

#include "driver.h"

namespace test_driver {
namespace {

using Answer = std::optional<std::string>;

constexpr cl_device_info kTopologyAmd = 0x4037;
constexpr cl_device_info kPeersAmd = 0x4089;
constexpr cl_device_info kSpirvExtensions = 0x12BA;

cl_icd_dispatch before_pose;

std::vector<int> numbers_in(const std::string& list) {
  std::vector<int> numbers;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) numbers.push_back(std::stoi(item));
  return numbers;
}

// The PCI buses of the GPUs that ROCm would show.
std::vector<int> visible_buses() {
  const std::string buses = setting("BUSES");
  std::vector<int> all = numbers_in(buses.empty() ? "3,4,5,6" : buses);
  const char* const chosen = std::getenv("ROCR_VISIBLE_DEVICES");
  if (chosen == nullptr) return all;
  std::vector<int> visible;
  for (const int index : numbers_in(chosen)) visible.push_back(all.at(index));
  return visible;
}

std::string text(const std::string& words) { return words + '\0'; }

std::vector<std::string> added_extensions() {
  if (pose() == Pose::kRocm)
    return {"cl_amd_device_attribute_query", "cl_amd_assembly_program", "cl_amd_copy_buffer_p2p"};
  if (pose() == Pose::kIntel)
    return {"cl_khr_device_uuid", "cl_khr_spirv_queries", "cl_khr_suggested_local_work_size",
            "cl_intel_unified_shared_memory"};
  return {};
}

Answer extensions(cl_device_id device, cl_device_info name) {
  std::string answer;
  for (const std::string& extension : added_extensions()) {
    cl_name_version entry{CL_MAKE_VERSION(1, 0, 0)};
    extension.copy(entry.name, sizeof entry.name - 1);
    answer += name == CL_DEVICE_EXTENSIONS ? extension + ' ' : bytes_of(entry);
  }
  std::array<char, 8192> real{};
  size_t size = 0;
  pocl().clGetDeviceInfo(device, name, real.size(), real.data(), &size);
  return answer.append(real.data(), size);
}

Answer rocm_answer(cl_device_id device, cl_device_info name) {
  static std::atomic<size_t> free_kibibytes = 1 << 20;
  switch (name) {
    case CL_DEVICE_NAME:
      return text("gfx90a:sramecc+:xnack-");
    case kTopologyAmd: {
      std::string topology = bytes_of(cl_uint{1}) + std::string(20, '\0');
      topology[21] = static_cast<char>(visible_buses().at(ordinal_of(device)));
      return topology;
    }
    case CL_DEVICE_GLOBAL_FREE_MEMORY_AMD:
      return bytes_of(std::array<size_t, 2>{--free_kibibytes, 1});
    case kPeersAmd:
      return bytes_of(device);
    default:
      return std::nullopt;
  }
}

Answer intel_answer(cl_device_info name) {
  static constexpr std::array kNames{"SPV_KHR_linkonce_odr", "SPV_INTEL_subgroups"};
  if (name == CL_DEVICE_NAME) return text("Intel(R) Data Center GPU Max 1100");
  if (name == kSpirvExtensions) return bytes_of(kNames);
  if (name >= CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL && name <= CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL)
    return bytes_of(cl_bitfield{CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL});
  return std::nullopt;
}

cl_int posed_device_info(cl_device_id device, cl_device_info name, size_t size, void* value,
                         size_t* size_ret) {
  if (pose() != Pose::kIntel && pose() != Pose::kRusticl &&
      (name == CL_DEVICE_UUID_KHR || name == CL_DRIVER_UUID_KHR))
    return CL_INVALID_VALUE;
  const Answer answer = name == CL_DEVICE_EXTENSIONS || name == CL_DEVICE_EXTENSIONS_WITH_VERSION
                            ? extensions(device, name)
                        : pose() == Pose::kRocm  ? rocm_answer(device, name)
                        : pose() == Pose::kIntel ? intel_answer(name)
                                                 : std::nullopt;
  return answer ? give(*answer, size, value, size_ret)
                : before_pose.clGetDeviceInfo(device, name, size, value, size_ret);
}

cl_int posed_platform_info(cl_platform_id platform, cl_platform_info name, size_t size, void* value,
                           size_t* size_ret) {
  constexpr std::array kNames{"", "AMD Accelerated Parallel Processing", "Intel(R) OpenCL Graphics",
                              "rusticl", "Unheard of"};
  if (name == CL_PLATFORM_NAME)
    return give(text(kNames.at(static_cast<size_t>(pose()))), size, value, size_ret);
  return before_pose.clGetPlatformInfo(platform, name, size, value, size_ret);
}

cl_int suggest_a_quarter(cl_command_queue /*queue*/, cl_kernel /*kernel*/, cl_uint dimensions,
                         const size_t* /*offset*/, const size_t* global, size_t* local) {
  std::transform(global, global + dimensions, local, [](size_t items) { return items / 4; });
  return CL_SUCCESS;
}

void* posed_function(cl_platform_id platform, const char* name) {
  const std::string_view wanted = name;
  if (pose() == Pose::kIntel && wanted == "clGetKernelSuggestedLocalWorkSizeKHR")
    return reinterpret_cast<void*>(&suggest_a_quarter);
  if ((pose() == Pose::kRocm && wanted == "clCreateProgramWithAssemblyAMD") ||
      (pose() == Pose::kIntel && wanted == "clHostMemAllocINTEL"))
    return reinterpret_cast<void*>(&std::abort);
  return before_pose.clGetExtensionFunctionAddressForPlatform(platform, name);
}

cl_int rocm_build_info(cl_program program, cl_device_id device, cl_program_build_info name, size_t size,
                       void* value, size_t* size_ret) {
  if (name == CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE)
    return give(bytes_of(size_t{1816}), size, value, size_ret);
  return before_pose.clGetProgramBuildInfo(program, device, name, size, value, size_ret);
}

}  // namespace

Pose pose() {
  static const Pose chosen = std::map<std::string, Pose>{
      {"", Pose::kNone},
      {"rocm", Pose::kRocm},
      {"intel", Pose::kIntel},
      {"rusticl", Pose::kRusticl},
      {"unknown",
       Pose::kUnknown}}.at(setting("POSE"));
  return chosen;
}

void prepare_pose() {
  if (pose() != Pose::kRocm || setting("BUSES").empty()) return;
  std::string devices;
  for (size_t left = visible_buses().size(); left > 0; --left) devices += "pthread ";
  setenv("POCL_DEVICES", devices.c_str(), 1);
}

void add_pose(cl_icd_dispatch& table) {
  if (pose() == Pose::kNone) return;
  before_pose = table;
  table.clGetPlatformInfo = posed_platform_info;
  table.clGetDeviceInfo = posed_device_info;
  table.clGetExtensionFunctionAddressForPlatform = posed_function;
  if (pose() == Pose::kRocm) table.clGetProgramBuildInfo = rocm_build_info;
}

}  // namespace test_driver
