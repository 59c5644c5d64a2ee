#include "client/model/objects/queue.h"
#include <cstdint>
#include <string>
#include <utility>

#include "base/report/trace.h"
#include "base/state/records.h"
#include "client/model/base/ref.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context.h"
#include "client/model/objects/object.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

Queue::Queue(Compartment& compartment, Role role) : Resource(compartment, role) {}

Ref<Queue> Queue::create(Compartment& compartment, state::QueueRecord request) {
  Ref<Queue> queue(new Queue(compartment, Role::kMember));
  request.id = queue->id();
  queue->create_in_worker(std::move(request));
  if (queue->has(CL_QUEUE_ON_DEVICE)) compartment.binding().tie_to_worker("it has a device-side queue");
  return queue;
}

Ref<Queue> Queue::create_part(Compartment& compartment) {
  Ref<Queue> queue(new Queue(compartment, Role::kPart));
  queue->create_in_worker(state::QueueRecord{queue->id()});
  return queue;
}

Queue::~Queue() {
  if (handle() == nullptr) return;
  std::erase_if(context().default_device_queues(),
                [this](const auto& entry) { return entry.second == handle(); });
}

void Queue::make_default() {
  supervisor::require_success(compartment().call(wire::SetDefaultDeviceQueue{id(), device()}));
  context().default_device_queues()[device()] = handle();
}

report::Track& Queue::track() {
  if (!track_) {
    const std::string label =
        handle() != nullptr ? std::to_string(static_cast<std::uint64_t>(id())) : "of Bulkhead's";
    track_.emplace("queue " + label + " on " + compartment().devices().at(device())->name(), is_in_order());
  }
  return *track_;
}

}  // namespace bulkhead::model
