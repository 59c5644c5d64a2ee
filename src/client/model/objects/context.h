#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>
#include "base/state/fields.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/device.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/queue.h"
#include "client/model/objects/svm.h"

namespace bulkhead::model {

// The object behind a cl_context. It has the program's properties, callbacks and SVM, and keeps the
// Compartment alive.
class Context : public Object {
 public:
  static constexpr Kind kKind = Kind::kContext;
  using Notify = std::function<void(const std::string&)>;

  Context(std::shared_ptr<Compartment> compartment, state::Properties properties, Notify notify);
  ~Context() override;

  const Devices& devices() const { return compartment().devices(); }
  // Throws CL_INVALID_DEVICE unless the device is one of the context's.
  state::DeviceIndex index_of(const void* device_handle) const;
  const state::Properties& properties() const { return properties_; }

  // For transfers that the program did not enqueue.
  Queue& own_queue();
  SvmHeap& svm() { return svm_; }
  const SvmHeap& svm() const { return svm_; }
  // Called in reverse order when the context has gone.
  void on_destruction(std::function<void()> callback) { destructors_.push_back(std::move(callback)); }
  // Passes a message to the program's pfn_notify.
  void notify(const std::string& message) const;

  // The handles of the default device queues, by device.
  std::map<state::DeviceIndex, Handle*>& default_device_queues() { return default_device_queues_; }

 private:
  std::shared_ptr<Compartment> owner_;
  state::Properties properties_;
  Notify notify_;
  Ref<Queue> own_queue_;
  SvmHeap svm_;
  std::vector<std::function<void()>> destructors_;
  std::map<state::DeviceIndex, Handle*> default_device_queues_;
};

}  // namespace bulkhead::model
