#include "base/drivers/profile.h"

#include <string_view>

namespace bulkhead::drivers {
namespace {

Classes driver_of(const Identity& device) {
  const std::string_view platform = device.platform_name;
  if (platform.starts_with("NVIDIA CUDA")) return kNvidia;
  if (platform.starts_with("AMD Accelerated Parallel Processing")) return kRocm;
  if (platform.starts_with("rusticl")) return kRusticl;
  if (platform.starts_with("Oclgrind")) return kOclgrind;
  if (platform.starts_with("Intel(R) OpenCL"))
    return (device.type & CL_DEVICE_TYPE_CPU) != 0 ? kIntelCpu : kIntelGpu;
  if (!platform.starts_with("Portable Computing Language")) return kUnknownDriver;
  const bool has_one_thread =
      device.device_name.starts_with("basic") || device.device_name.starts_with("cpu-minimal");
  return has_one_thread ? kPocl | kSingleThreadedPocl : kPocl;
}

}  // namespace

void Profile::add(const Identity& device) {
  if ((device.type & CL_DEVICE_TYPE_CPU) == 0) classes_ = (classes_ & ~kCpu) | kAccelerator;
  classes_ |= driver_of(device);
}

}  // namespace bulkhead::drivers
