// Presents PoCL's devices as GPUs, for the paths that only a GPU takes.

#include <algorithm>
#include <array>
#include <numeric>

#include "driver.h"

namespace test_driver {
namespace {

cl_device_type swap_cpu_and_gpu(cl_device_type type) {
  constexpr cl_device_type kBoth = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU;
  return (type & kBoth) == 0 || (type & kBoth) == kBoth ? type : type ^ kBoth;
}

std::string real_answer(cl_device_id device, cl_device_info name) {
  size_t size = 0;
  pocl().clGetDeviceInfo(device, name, 0, nullptr, &size);
  std::string answer(size, '\0');
  pocl().clGetDeviceInfo(device, name, size, answer.data(), nullptr);
  return answer;
}

std::string uuid_of(cl_device_id device) {
  std::string uuid(CL_UUID_SIZE_KHR, '\0');
  std::iota(uuid.begin(), uuid.end(), 0);
  uuid.back() = static_cast<char>(ordinal_of(device));
  return uuid;
}

std::optional<std::string> gpu_answer(cl_device_id device, cl_device_info name) {
  switch (name) {
    case CL_DEVICE_TYPE:
      return bytes_of(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_NAME:
      return bytes_of("Test GPU");
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return bytes_of(static_cast<cl_bool>(setting("GPU") == "integrated"));
    case CL_DEVICE_LUID_VALID_KHR:
      return bytes_of(cl_bool{CL_FALSE});
    case CL_DEVICE_EXTENSIONS:
      return "cl_khr_device_uuid " + real_answer(device, name);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
      return bytes_of(cl_name_version{CL_MAKE_VERSION(1, 0, 0), "cl_khr_device_uuid"}) +
             real_answer(device, name);
    case CL_DEVICE_UUID_KHR:
      return uuid_of(device);
    case CL_DRIVER_UUID_KHR:
      return std::string(CL_UUID_SIZE_KHR, 'd');
    default:
      return std::nullopt;
  }
}

cl_int get_device_info(cl_device_id device, cl_device_info name, size_t size, void* value, size_t* size_ret) {
  const std::optional<std::string> answer = gpu_answer(device, name);
  return answer ? give(*answer, size, value, size_ret)
                : pocl().clGetDeviceInfo(device, name, size, value, size_ret);
}

}  // namespace

cl_int give(const std::string& answer, size_t size, void* value, size_t* size_ret) {
  if (value != nullptr && size < answer.size()) return CL_INVALID_VALUE;
  if (value != nullptr) answer.copy(static_cast<char*>(value), size);
  if (size_ret != nullptr) *size_ret = answer.size();
  return CL_SUCCESS;
}

int ordinal_of(cl_device_id device) {
  std::array<cl_device_id, 64> all{};
  cl_platform_id platform = nullptr;
  pocl().clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, nullptr);
  pocl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, all.size(), all.data(), nullptr);
  return static_cast<int>(std::find(all.begin(), all.end(), device) - all.begin());
}

void add_gpu_identity(cl_icd_dispatch& table) {
  const bool is_gpu = pose() == Pose::kNone ? !setting("GPU").empty() : setting("CPU").empty();
  if (!is_gpu) return;
  static const auto create_from_type = table.clCreateContextFromType;
  table.clGetDeviceInfo = get_device_info;
  table.clGetDeviceIDs = [](auto platform, auto type, auto... rest) {
    return pocl().clGetDeviceIDs(platform, swap_cpu_and_gpu(type), rest...);
  };
  table.clCreateContextFromType = [](auto properties, auto type, auto... rest) {
    return create_from_type(properties, swap_cpu_and_gpu(type), rest...);
  };
}

}  // namespace test_driver
