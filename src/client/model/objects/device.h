#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/drivers/profile.h"
#include "base/os/mutex.h"
#include "base/state/fields.h"
#include "client/model/base/handle.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

class Device;

// The object behind a cl_platform_id, which answers queries from what discovery found. Platforms and their
// devices are described once, and last as long as the process.
struct Platform {
  Handle* handle = nullptr;
  std::string library;
  std::uint32_t index = 0;
  wire::Answers answers;
  std::vector<std::shared_ptr<Device>> devices;
  std::shared_ptr<Device> default_device;

  // Discovers them on first use.
  static const std::vector<std::unique_ptr<Platform>>& all();
  // Null means the first.
  static const Platform& from(const void* handle);

  state::Bytes info(cl_uint name) const;
  std::vector<std::shared_ptr<Device>> devices_of_type(cl_device_type type) const;
  // Whether the driver itself has that extension function.
  bool driver_has(const std::string& function) const;
};

// The object behind a cl_device_id, for a device or a sub-device. It answers most queries from what the
// driver said when the device was found, and so needs no worker for them.
class Device : public std::enable_shared_from_this<Device> {
 public:
  static std::shared_ptr<Device> create(const Platform& platform, wire::DevicePath path,
                                        wire::Answers answers, std::shared_ptr<Device> parent = nullptr);
  static std::shared_ptr<Device> from(const void* handle);

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  Handle* handle() const { return handle_; }
  const Platform& platform() const { return platform_; }
  const wire::DevicePath& path() const { return path_; }
  // Of the device that its contexts run on. That is another one after they have moved.
  wire::DevicePath placed_path() const;
  const wire::Answers& answers() const { return answers_; }
  const Device& root() const { return parent_ ? parent_->root() : *this; }
  std::string name() const { return wire::text_in(answers_, CL_DEVICE_NAME); }
  cl_device_type type() const { return wire::value_in<cl_device_type>(answers_, CL_DEVICE_TYPE); }

  drivers::Identity identity() const;

  state::Bytes info(cl_uint name) const;
  // Asks the driver now.
  state::Bytes ask(wire::AskDevice::Topic topic, cl_uint name = 0) const;
  std::vector<std::shared_ptr<Device>> partition(const state::Properties& properties);

  // These count only for sub-devices.
  void retain();
  void release();

 private:
  Device(const Platform& platform, wire::DevicePath path, wire::Answers answers,
         std::shared_ptr<Device> parent);
  state::Bytes pointers_to_strings(cl_uint name) const;

  const Platform& platform_;
  wire::DevicePath path_;
  wire::Answers answers_;
  std::shared_ptr<Device> parent_;
  Handle* handle_ = nullptr;
  mutable os::Mutex count_mutex_;
  cl_uint retained_ GUARDED_BY(count_mutex_) = 0;
  std::shared_ptr<Device> self_ GUARDED_BY(count_mutex_);  // While the program retains it.
};

using Devices = std::vector<std::shared_ptr<Device>>;

// The value of an answer, or Error.
state::Bytes value_of(wire::Answer answer);

}  // namespace bulkhead::model
