#pragma once

#include <CL/cl.h>

#include <bitset>
#include <cstdint>
#include <string>

// What differs between drivers. No other code tests a vendor or a device's type.
namespace bulkhead::drivers {

// What a driver says of one device.
struct Identity {
  std::string platform_name;
  std::string device_name;

  cl_device_type type = 0;
};

// profile.cpp says which drivers have each, and how that is known.
enum class Trait : std::uint8_t {
  kCompilesEveryKernelForBinary,
  kDefaultsToNewestLanguage,
  kAllowsUnlistedVariablesInOpenCl3,
  kRunsKernelsInsideEnqueue,
  kTakesSmallWritesAtOnce,
  kCount,
};

// The traits of a context's devices.
class Profile {
 public:
  Profile() = default;
  void add(const Identity& device);
  bool has(Trait trait) const { return traits_[static_cast<std::size_t>(trait)]; }

 private:
  std::bitset<static_cast<std::size_t>(Trait::kCount)> traits_;
};

}  // namespace bulkhead::drivers
