#include "worker/driver/driver_context.h"

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/os/mutex.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

DriverContext::DriverContext(Description description) : description_(std::move(description)) {
  const auto& [platform, devices, properties] = description_;
  std::vector<cl_context_properties> list{CL_CONTEXT_PLATFORM,
                                          reinterpret_cast<cl_context_properties>(platform)};
  list.insert(list.end(), properties.begin(), properties.end());
  list.push_back(0);
  const auto notify = +[](const char* text, const void*, std::size_t, void* context) {
    const auto& self = *static_cast<DriverContext*>(context);
    if (self.has_listener_ && text != nullptr) self.listener_(text);
  };
  handle_ = create(api(platform).clCreateContext, list.data(), static_cast<cl_uint>(devices.size()),
                   devices.data(), notify, this);
}

void DriverContext::listen(Listener listener) {
  listener_ = std::move(listener);
  has_listener_ = true;
}

void ContextSource::prepare(DriverContext::Description description) {
  const os::MutexLock lock(mutex_);
  if (!has_opened_) prepared_ = std::make_unique<DriverContext>(std::move(description));
}

void ContextSource::drop_prepared() {
  const os::MutexLock lock(mutex_);
  prepared_.reset();
}

std::unique_ptr<DriverContext> ContextSource::open(DriverContext::Description description) {
  {
    const os::MutexLock lock(mutex_);
    has_opened_ = true;
    if (prepared_ && prepared_->description() == description) return std::move(prepared_);
    prepared_.reset();
  }
  return std::make_unique<DriverContext>(std::move(description));
}

}  // namespace bulkhead::worker
