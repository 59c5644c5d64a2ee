#include "client/model/objects/context.h"
#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/state/fields.h"
#include "client/model/base/callbacks.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/device.h"
#include "client/model/objects/object.h"
#include "client/model/objects/queue.h"

namespace bulkhead::model {

Context::Context(std::shared_ptr<Compartment> compartment, state::Properties properties, Notify notify)
    : Object(*compartment, Role::kPart),
      owner_(std::move(compartment)),
      properties_(std::move(properties)),
      notify_(std::move(notify)),
      svm_(*owner_) {
  owner_->set_context(this);
}

Context::~Context() {
  own_queue_ = {};
  svm_.free_all();
  owner_->set_context(nullptr);
  owner_->mutex().defer_in_reverse(std::move(destructors_));
}

state::DeviceIndex Context::index_of(const void* device_handle) const {
  const std::shared_ptr<Device> device = Device::from(device_handle);
  const auto found = std::find(devices().begin(), devices().end(), device);
  if (found == devices().end()) throw Error(CL_INVALID_DEVICE);
  return static_cast<state::DeviceIndex>(found - devices().begin());
}

Queue& Context::own_queue() {
  if (!own_queue_) {
    Ref<Queue> made = Queue::create_part(compartment());
    if (!own_queue_) own_queue_ = std::move(made);  // Another thread may have been quicker.
  }
  return *own_queue_;
}

void Context::notify(const std::string& message) const {
  if (notify_) post_callback({&owner_->mutex()}, [callback = notify_, message] { callback(message); });
}

}  // namespace bulkhead::model
