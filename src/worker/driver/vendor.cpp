#include "worker/driver/vendor.h"

#include <dlfcn.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <optional>
#include <set>
#include <vector>
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/os/mutex.h"
#include "base/settings/values.h"
#include "base/state/fields.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/driver_context.h"
#include "worker/driver/driver_files.h"

namespace bulkhead::worker {
namespace {

// A run of clGet*Info parameter names, both ends included.
struct NameRange {
  cl_uint first;
  cl_uint last;
};

// What is fetched ahead, so that programs can list devices with no worker at hand. The rest is asked for.
constexpr std::array kPlatformNames{NameRange{0x0900, 0x0908}, NameRange{0x0920, 0x0920}};
constexpr std::array kDeviceNames{
    NameRange{0x1000, 0x107F},  // Core, and Khronos' UUID and integer dot product queries.
    NameRange{0x12B9, 0x12BB},  // SPIR-V.
    NameRange{0x4000, 0x400F},  // NVIDIA's attributes.
    NameRange{0x4030, 0x4038},  // AMD's attributes, but for its free memory, which changes.
    NameRange{0x403A, 0x404F}, NameRange{0x410F, 0x410F},  // cl_khr_pci_bus_info.
    NameRange{0x4190, 0x4194},                             // Unified shared memory.
};

state::Bytes strings_behind(const state::Bytes& pointers) {
  state::Bytes strings;
  for (std::size_t at = 0; at + sizeof(char*) <= pointers.size(); at += sizeof(char*))
    strings.append(wire::from_bytes<const char*>(pointers.substr(at, sizeof(char*)))).push_back('\0');
  return strings;
}

wire::Answers describe(cl_device_id device) {
  wire::Answers answers;
  for (const NameRange& range : kDeviceNames) {
    for (cl_uint name = range.first; name <= range.last; ++name) {
      wire::Answer& answer = answers[name] = ask(api(device).clGetDeviceInfo, device, name);
      if (answer.status == CL_SUCCESS && wire::is_list_of_strings(name))
        answer.value = strings_behind(answer.value);
    }
  }
  return answers;
}

std::vector<cl_device_id> devices_of(cl_platform_id platform, cl_device_type type) {
  cl_uint count = 0;
  if (api(platform).clGetDeviceIDs(platform, type, 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_device_id> devices(count);
  check(api(platform).clGetDeviceIDs(platform, type, count, devices.data(), nullptr));
  return devices;
}

// CL_DEVICE_TYPE_ALL leaves out custom devices.
std::vector<cl_device_id> every_device_of(cl_platform_id platform) {
  std::vector<cl_device_id> devices = devices_of(platform, CL_DEVICE_TYPE_ALL);
  for (cl_device_id custom : devices_of(platform, CL_DEVICE_TYPE_CUSTOM)) {
    if (std::find(devices.begin(), devices.end(), custom) == devices.end()) devices.push_back(custom);
  }
  return devices;
}

wire::Platform describe(cl_platform_id platform) {
  wire::Platform description;
  for (const NameRange& range : kPlatformNames) {
    for (cl_uint name = range.first; name <= range.last; ++name) {
      description.info[name] = ask(api(platform).clGetPlatformInfo, platform, name);
    }
  }
  const std::vector<cl_device_id> defaults = devices_of(platform, CL_DEVICE_TYPE_DEFAULT);
  for (cl_device_id device : every_device_of(platform)) {
    if (!defaults.empty() && device == defaults.front())
      description.default_device = description.devices.size();
    description.devices.push_back(describe(device));
  }
  return description;
}

// The driver reads them as it loads, from the working directory.
bool has_intel_debug_settings() {
  return access("igdrcl.config", F_OK) == 0 || access("neo.config", F_OK) == 0 ||
         !settings::variable_value("NEOReadDebugKeys").empty();
}

template <typename T>
T element(const std::vector<T>& list, std::size_t index) {
  if (index >= list.size())
    throw DriverError(CL_DEVICE_NOT_AVAILABLE, "the driver no longer lists this device");
  return list[index];
}

}  // namespace

void Vendor::load() {
  const os::MutexLock lock(mutex_);
  if (loaded_) return;
  const std::set<std::string> loaded_before = loaded_libraries();
  has_debug_settings_ = has_intel_debug_settings();
  if (!lock_note_) lock_note_.emplace(library_);
  void* library = dlopen(library_.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw DriverError(CL_INVALID_PLATFORM, dlerror());  // NOLINT(concurrency-mt-unsafe)
  const auto find = reinterpret_cast<void* (*)(const char*)>(dlsym(library, "clGetExtensionFunctionAddress"));
  const auto list = reinterpret_cast<cl_int (*)(cl_uint, cl_platform_id*, cl_uint*)>(
      find != nullptr ? find("clIcdGetPlatformIDsKHR") : nullptr);
  if (list == nullptr) throw DriverError(CL_INVALID_PLATFORM, "it is not an OpenCL driver");
  cl_uint count = 0;
  // A driver without its hardware has no platform, which is no fault.
  if (list(0, nullptr, &count) == CL_SUCCESS && count != 0) {
    platforms_.resize(count);
    check(list(count, platforms_.data(), nullptr));
  }
  static_assert(drivers::is_assumed_everywhere(drivers::kSetsDevicesUpWithoutLock));
  for (cl_platform_id each : platforms_) every_device_of(each);
  handle_ = library;
  std::ranges::set_difference(loaded_libraries(), loaded_before,
                              std::inserter(own_libraries_, own_libraries_.end()));
  lock_note_->update();
  loaded_ = true;
}

void Vendor::note_lock_files() {
  const os::MutexLock lock(mutex_);
  if (lock_note_) lock_note_->update();
}

std::optional<std::string> Vendor::compiler_identity(const drivers::Profile& profile) {
  load();
  if (profile.has(drivers::kHasUnknownBuildInputs) ||
      (profile.has(drivers::kReadsSettingsFiles) && has_debug_settings_))
    return std::nullopt;
  std::set<std::string> files = own_libraries_;
  for (const auto& [trait, name] : drivers::kCompilerLibraries) {
    if (!profile.has(trait)) continue;
    std::set<std::string> candidates = libraries_named(name, handle_);
    if (candidates.empty()) return std::nullopt;
    files.merge(candidates);
  }
  if (profile.has(drivers::kLinksLibclc)) files.merge(libclc_files(own_libraries_));
  return fingerprint_of(files);
}

wire::Inventory Vendor::discover() {
  load();
  wire::Inventory inventory;
  for (cl_platform_id each : platforms_) inventory.platforms.push_back(describe(each));
  return inventory;
}

cl_platform_id Vendor::platform(const wire::DevicePath& path) {
  load();
  return element(platforms_, path.platform);
}

cl_device_id Vendor::device(const wire::DevicePath& path) {
  const std::vector<cl_device_id> devices = every_device_of(platform(path));
  const auto is_meant = [&](cl_device_id each) {
    return !path.serial.empty() && wire::serial_in(describe(each)) == path.serial;
  };
  cl_device_id found = element(devices, devices.size() >= path.devices_listed
                                            ? path.device
                                            : std::ranges::find_if(devices, is_meant) - devices.begin());
  for (const auto& step : path.partitions) found = element(parts_of(found, step.properties), step.index);
  return found;
}

DriverContext::Description Vendor::resolve(const wire::OpenContext& request) {
  DriverContext::Description description{platform(request.devices.at(0)), {}, request.properties};
  for (const wire::DevicePath& path : request.devices) description.devices.push_back(device(path));
  return description;
}

std::vector<cl_device_id> Vendor::parts_of(cl_device_id parent, const state::Properties& properties) {
  const os::MutexLock lock(mutex_);
  for (const Partitioned& known : partitioned_) {
    if (known.parent == parent && known.properties == properties) return known.parts;
  }
  const auto split = required(api(parent).clCreateSubDevices);
  const auto* list = list_of<cl_device_partition_property>(properties);
  cl_uint count = 0;
  check(split(parent, list, 0, nullptr, &count));
  std::vector<cl_device_id> parts(count);
  check(split(parent, list, count, parts.data(), nullptr));
  partitioned_.push_back({parent, properties, parts});
  return parts;
}

wire::Platform Vendor::partition(const wire::PartitionDevice& request) {
  wire::Platform result;
  for (cl_device_id part : parts_of(device(request.device), request.properties)) {
    result.devices.push_back(describe(part));
  }
  return result;
}

wire::Answer Vendor::answer(const wire::AskDevice& question) {
  using Topic = wire::AskDevice::Topic;
  if (question.topic == Topic::kPlatform) {
    cl_platform_id subject = platform(question.device);
    return ask(api(subject).clGetPlatformInfo, subject, question.name);
  }
  if (question.topic == Topic::kFunction)
    return {extension_function(platform(question.device), question.function.c_str()) != nullptr
                ? CL_SUCCESS
                : CL_INVALID_VALUE};
  cl_device_id subject = device(question.device);
  if (question.topic == Topic::kDevice) return ask(api(subject).clGetDeviceInfo, subject, question.name);
  cl_ulong host_time = 0;
  cl_ulong device_time = 0;
  check(question.topic == Topic::kHostTimer
            ? required(api(subject).clGetHostTimer)(subject, &host_time)
            : required(api(subject).clGetDeviceAndHostTimer)(subject, &device_time, &host_time));
  return {CL_SUCCESS, wire::to_bytes(std::array{host_time, device_time})};
}

}  // namespace bulkhead::worker
