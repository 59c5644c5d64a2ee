// Platforms and devices.
#include <array>
#include <cstddef>
#include <vector>
#include "base/state/fields.h"
#include "client/agent/agent.h"
#include "client/icd/entry.h"
#include "client/model/base/handle.h"
#include "client/model/objects/device.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::icd {
namespace {

using model::Device;
using model::Platform;

template <typename Handle, typename List>
void list_handles(const List& all, cl_uint room, Handle* handles, cl_uint* count) {
  for (std::size_t i = 0; handles != nullptr && i < std::min<std::size_t>(room, all.size()); ++i) {
    handles[i] = reinterpret_cast<Handle>(all[i]);
  }
  if (count != nullptr) *count = static_cast<cl_uint>(all.size());
}

void list_devices(const model::Devices& devices, cl_uint room, cl_device_id* handles, cl_uint* count) {
  std::vector<model::Handle*> all;
  for (const auto& device : devices) all.push_back(device->handle());
  list_handles(all, room, handles, count);
}

void get_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  require(platforms != nullptr ? room != 0 : count != nullptr, CL_INVALID_VALUE);
  agent::start();
  std::vector<model::Handle*> all;
  for (const auto& platform : Platform::all()) all.push_back(platform->handle);
  list_handles(all, room, platforms, count);
  require(!all.empty(), CL_PLATFORM_NOT_FOUND_KHR);
}

Bytes platform_info(cl_platform_id platform, cl_platform_info name) {
  return Platform::from(platform).info(name);
}

void get_devices(cl_platform_id handle, cl_device_type type, cl_uint room, cl_device_id* devices,
                 cl_uint* count) {
  const Platform& platform = Platform::from(handle);
  require(devices != nullptr ? room != 0 : count != nullptr, CL_INVALID_VALUE);
  if (count != nullptr) *count = 0;
  list_devices(platform.devices_of_type(type), room, devices, count);
}

Bytes device_info(cl_device_id device, cl_device_info name) { return Device::from(device)->info(name); }

// Unlike other lists, these are not made of pairs.
state::Properties partition_list(const cl_device_partition_property* list) {
  if (list == nullptr) return {};
  const bool by_names = list[0] == CL_DEVICE_PARTITION_BY_NAMES_EXT;
  std::size_t length = list[0] == 0 ? 0 : 2;
  if (by_names || list[0] == CL_DEVICE_PARTITION_BY_COUNTS) {
    for (length = 1; list[length] != (by_names ? -1 : 0);) ++length;
    ++length;
  }
  state::Properties properties(list, list + length);
  properties.push_back(0);
  return properties;
}

void create_sub_devices(cl_device_id parent, const cl_device_partition_property* properties, cl_uint room,
                        cl_device_id* devices, cl_uint* count) {
  const model::Devices parts = Device::from(parent)->partition(partition_list(properties));
  require(devices == nullptr || room >= parts.size(), CL_INVALID_VALUE);
  list_devices(parts, room, devices, count);
  if (devices == nullptr) return;
  for (const auto& part : parts) part->retain();
}

void retain_device(cl_device_id device) { Device::from(device)->retain(); }

void release_device(cl_device_id device) { Device::from(device)->release(); }

// The driver is asked first, because without timers the answer is CL_INVALID_OPERATION whatever the pointers.
void get_host_timer(cl_device_id device, cl_ulong* host_time) {
  const auto time = wire::from_bytes<cl_ulong>(Device::from(device)->ask(wire::AskDevice::Topic::kHostTimer));
  require(host_time != nullptr, CL_INVALID_VALUE);
  *host_time = time;
}

void get_both_timers(cl_device_id device, cl_ulong* device_time, cl_ulong* host_time) {
  const auto times = wire::from_bytes<std::array<cl_ulong, 2>>(
      Device::from(device)->ask(wire::AskDevice::Topic::kDeviceAndHostTimer));
  require(device_time != nullptr && host_time != nullptr, CL_INVALID_VALUE);
  *host_time = times[0];
  *device_time = times[1];
}

// Unloading is a hint, and the compiler is not in this process.
void unload_compiler() {}

void unload_platform_compiler(cl_platform_id platform) { model::Handle::require(platform, Kind::kPlatform); }

}  // namespace

void add_platforms(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clGetPlatformIDs, get_platforms);
  BULKHEAD_ENTRY(table, clGetPlatformInfo, platform_info);
  BULKHEAD_ENTRY(table, clGetDeviceIDs, get_devices);
  BULKHEAD_ENTRY(table, clGetDeviceInfo, device_info);
  BULKHEAD_ENTRY(table, clCreateSubDevices, create_sub_devices);
  BULKHEAD_ENTRY(table, clRetainDevice, retain_device);
  BULKHEAD_ENTRY(table, clReleaseDevice, release_device);
  BULKHEAD_ENTRY(table, clRetainDeviceEXT, retain_device);
  BULKHEAD_ENTRY(table, clReleaseDeviceEXT, release_device);
  BULKHEAD_ENTRY(table, clGetHostTimer, get_host_timer);
  BULKHEAD_ENTRY(table, clGetDeviceAndHostTimer, get_both_timers);
  BULKHEAD_ENTRY(table, clUnloadCompiler, unload_compiler);
  BULKHEAD_ENTRY(table, clUnloadPlatformCompiler, unload_platform_compiler);
}

}  // namespace bulkhead::icd
