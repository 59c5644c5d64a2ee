#include "client/model/objects/device.h"

#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/os/mutex.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/model/base/handle.h"
#include "client/model/objects/extensions.h"
#include "client/model/objects/features.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/discovery.h"
#include "client/supervisor/placement.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/references.h"
#include "client/supervisor/worker_gate.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

std::unique_ptr<Platform> platform_from(const std::string& library, std::uint32_t index,
                                        wire::Platform found) {
  auto platform = std::make_unique<Platform>();
  platform->handle = Handle::open(Kind::kPlatform, platform.get(), nullptr);
  platform->library = library;
  platform->index = index;
  platform->answers = std::move(found.info);
  hide_platform_features(platform->answers);
  for (std::uint32_t i = 0; i < found.devices.size(); ++i) {
    if (!supervisor::is_visible(supervisor::identity_of(library, {index, i}))) continue;
    platform->devices.push_back(Device::create(*platform, {index, i}, std::move(found.devices[i])));
    if (found.default_device == i) platform->default_device = platform->devices.back();
  }
  return platform;
}

template <typename Value>
Value ask_driver(const Platform& platform, const wire::Request& request) {
  const supervisor::WorkerGate::Pass pass;
  return supervisor::value_of<Value>(supervisor::Pool::instance().ask_driver(platform.library, request));
}

}  // namespace

state::Bytes value_of(wire::Answer answer) {
  if (answer.status != CL_SUCCESS) throw Error(answer.status);
  return std::move(answer.value);
}

const std::vector<std::unique_ptr<Platform>>& Platform::all() {
  static const auto* const platforms = [] {
    auto* found = new std::vector<std::unique_ptr<Platform>>;
    try {
      std::vector<supervisor::Driver> drivers = supervisor::discover();
      if (!settings::current().verify_on.empty()) supervisor::find_references(drivers);
      for (supervisor::Driver& driver : drivers) {
        std::uint32_t ordinal = 0;
        for (wire::Platform& each : driver.inventory.platforms) {
          auto platform = platform_from(driver.library, ordinal++, std::move(each));
          if (!platform->devices.empty() || !supervisor::is_narrowed()) found->push_back(std::move(platform));
        }
      }
    } catch (const std::exception& error) {
      report::say(error.what());
    }
    return found;
  }();
  return *platforms;
}

const Platform& Platform::from(const void* handle) {
  const auto& platforms = all();  // First, so that this thread sees all that discovery wrote.
  if (handle == nullptr && !platforms.empty()) return *platforms.front();
  return *static_cast<const Platform*>(Handle::require(handle, Kind::kPlatform).object());
}

state::Bytes Platform::info(cl_uint name) const {
  if (belongs_to_hidden_feature(name)) throw Error(CL_INVALID_VALUE);
  if (const auto known = answers.find(name); known != answers.end()) return value_of(known->second);
  return ask_driver<state::Bytes>(*this, wire::AskDevice{wire::AskDevice::Topic::kPlatform, {index}, name});
}

bool Platform::driver_has(const std::string& function) const {
  const wire::AskDevice question{
      .topic = wire::AskDevice::Topic::kFunction, .device = {index}, .function = function};
  const supervisor::WorkerGate::Pass pass;
  return supervisor::Pool::instance().ask_driver(library, question).status == CL_SUCCESS;
}

Devices Platform::devices_of_type(cl_device_type type) const {
  constexpr cl_device_type kKnownTypes = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |
                                         CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
  if ((type & kKnownTypes) == 0) throw Error(CL_INVALID_DEVICE_TYPE);
  Devices matching;
  for (const std::shared_ptr<Device>& device : devices) {
    const bool is_default = default_device ? device == default_device : device == devices.front();
    const cl_device_type kinds = (device->type() & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT}) |
                                 (is_default ? CL_DEVICE_TYPE_DEFAULT : 0);
    const bool left_out_of_all = type == CL_DEVICE_TYPE_ALL && (kinds & CL_DEVICE_TYPE_CUSTOM) != 0;
    if ((kinds & type) != 0 && !left_out_of_all) matching.push_back(device);
  }
  if (matching.empty()) throw Error(CL_DEVICE_NOT_FOUND);
  return matching;
}

Device::Device(const Platform& platform, wire::DevicePath path, wire::Answers answers,
               std::shared_ptr<Device> parent)
    : platform_(platform), path_(std::move(path)), answers_(std::move(answers)), parent_(std::move(parent)) {
  drivers::Profile profile;
  profile.add(identity());
  hide_device_features(answers_, profile);
}

wire::DevicePath Device::placed_path() const {
  return supervisor::Placement::instance().of(platform_.library, path_);
}

drivers::Identity Device::identity() const {
  return {wire::text_in(platform_.answers, CL_PLATFORM_NAME), name(), type()};
}

std::shared_ptr<Device> Device::create(const Platform& platform, wire::DevicePath path, wire::Answers answers,
                                       std::shared_ptr<Device> parent) {
  std::shared_ptr<Device> device(
      new Device(platform, std::move(path), std::move(answers), std::move(parent)));
  device->handle_ = Handle::open(Kind::kDevice, device.get(), device);
  return device;
}

Device::~Device() {
  if (handle_ != nullptr) handle_->close();
}

std::shared_ptr<Device> Device::from(const void* handle) {
  // Not through the handle's own lock, which a fork might have left taken, when there is no need.
  for (const auto& platform : Platform::all()) {
    for (const std::shared_ptr<Device>& device : platform->devices) {
      if (device->handle_ == handle) return device;
    }
  }
  Handle& found = Handle::require(handle, Kind::kDevice);
  const std::shared_ptr<void> device = found.owner();
  if (!device) found.throw_destroyed();
  return std::static_pointer_cast<Device>(device);
}

state::Bytes Device::info(cl_uint name) const {
  if (belongs_to_hidden_feature(name)) throw Error(CL_INVALID_VALUE);
  const auto known = answers_.find(name);
  if (known == answers_.end()) return ask(wire::AskDevice::Topic::kDevice, name);
  if (wire::is_list_of_strings(name)) return pointers_to_strings(name);
  state::Bytes value = value_of(known->second);
  switch (name) {
    case CL_DEVICE_PLATFORM:
      return wire::to_bytes(platform_.handle);
    case CL_DEVICE_AVAILABLE:
      return supervisor::is_available(platform_.library, placed_path()) ? value
                                                                        : wire::to_bytes(cl_bool{CL_FALSE});
    case CL_DEVICE_PARENT_DEVICE:
      return wire::to_bytes(parent_ ? parent_->handle_ : nullptr);
    case CL_DEVICE_REFERENCE_COUNT: {
      if (!parent_) return wire::to_bytes(cl_uint{1});
      const os::MutexLock lock(count_mutex_);
      return wire::to_bytes(retained_);
    }
    default:
      return value;
  }
}

// They point into the answer that discovery got, which lives as long as the device.
state::Bytes Device::pointers_to_strings(cl_uint name) const {
  const wire::Answer& answer = answers_.at(name);
  if (answer.status != CL_SUCCESS) throw Error(answer.status);
  state::Bytes pointers;
  for (std::size_t at = 0; at < answer.value.size(); at += std::strlen(&answer.value[at]) + 1)
    pointers += wire::to_bytes(&answer.value[at]);
  return pointers;
}

state::Bytes Device::ask(wire::AskDevice::Topic topic, cl_uint name) const {
  return ask_driver<state::Bytes>(platform_, wire::AskDevice{topic, placed_path(), name});
}

Devices Device::partition(const state::Properties& properties) {
  Devices parts;
  for (wire::Answers& part :
       ask_driver<wire::Platform>(platform_, wire::PartitionDevice{placed_path(), properties}).devices) {
    wire::DevicePath path = path_;
    path.partitions.push_back({properties, static_cast<std::uint32_t>(parts.size())});
    parts.push_back(create(platform_, std::move(path), std::move(part), shared_from_this()));
  }
  return parts;
}

void Device::retain() {
  if (!parent_) return;
  const os::MutexLock lock(count_mutex_);
  if (retained_++ == 0) self_ = shared_from_this();
}

void Device::release() {
  if (!parent_) return;
  const os::MutexLock lock(count_mutex_);
  if (retained_ == 0) throw Misuse(CL_INVALID_DEVICE, "the device was released more often than retained");
  if (--retained_ == 0) self_.reset();
}

}  // namespace bulkhead::model
