#pragma once

#include <CL/cl.h>

#include <string>

// Which drivers a context runs on. Other code never tests a vendor or a device's type: it asks the profile
// for one of the traits in traits.h.
namespace bulkhead::drivers {

// What a driver says of one device.
struct Identity {
  std::string platform_name;
  std::string device_name;
  cl_device_type type = 0;
};

// A set of the classes below, as bits. A context is in several, such as kPocl and kCpu.
using Classes = unsigned;
constexpr Classes kCpu = 1U << 0;          // All of the context's devices are CPUs.
constexpr Classes kAccelerator = 1U << 1;  // At least one is not.
constexpr Classes kPocl = 1U << 2;
constexpr Classes kSingleThreadedPocl = 1U << 3;
constexpr Classes kNvidia = 1U << 4;
constexpr Classes kRocm = 1U << 5;
constexpr Classes kIntelGpu = 1U << 6;
constexpr Classes kIntelCpu = 1U << 7;
constexpr Classes kRusticl = 1U << 8;
constexpr Classes kOclgrind = 1U << 9;
constexpr Classes kUnknownDriver = 1U << 10;  // None of those above.
constexpr Classes kEveryDriver = kCpu | kAccelerator;

// A capability or a quirk, with the classes of drivers that have it.
struct Trait {
  Classes drivers = 0;
  const char* evidence = "";  // What was seen, and on which version.
};

// For static_assert, in code that avoids a quirk without asking which driver it has.
constexpr bool is_assumed_everywhere(const Trait& trait) { return trait.drivers == kEveryDriver; }

// Says which traits a context's drivers have, from the identities of its devices.
class Profile {
 public:
  void add(const Identity& device);
  bool has(const Trait& trait) const { return (classes_ & trait.drivers) != 0; }

 private:
  Classes classes_ = kCpu;
};

}  // namespace bulkhead::drivers
