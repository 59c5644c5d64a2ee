#include "drivers/profile.h"

namespace bulkhead::drivers {

void Profile::add(const Identity& device) {
  if ((device.type & CL_DEVICE_TYPE_CPU) == 0) classes_ = (classes_ & ~kCpu) | kAccelerator;
  if (device.platform_name.starts_with("NVIDIA CUDA")) classes_ |= kNvidia;
  if (device.platform_name.starts_with("Portable Computing Language")) {
    classes_ |= kPocl;
    if (device.device_name.starts_with("basic") || device.device_name.starts_with("cpu-minimal"))
      classes_ |= kSingleThreadedPocl;
  }
}

}  // namespace bulkhead::drivers
