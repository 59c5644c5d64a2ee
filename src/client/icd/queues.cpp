#include <utility>
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/icd/entry.h"
#include "client/inspection/inspector.h"
#include "client/model/objects/context.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/dispatcher.h"
#include "client/model/scheduling/scheduler.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::icd {
namespace {

using model::Context;
using model::Queue;

bool has_device_queues(const Context& context, state::DeviceIndex device) {
  return wire::value_in<cl_uint>(context.devices()[device]->answers(), CL_DEVICE_MAX_ON_DEVICE_QUEUES) != 0 &&
         wire::value_in<cl_bitfield>(context.devices()[device]->answers(),
                                     CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES) != 0;
}

void* open_queue(cl_context handle, cl_device_id device, state::QueueRecord request) {
  const Locked<Context> context(handle);
  request.device = context->index_of(device);
  static_assert(drivers::is_assumed_everywhere(drivers::kExitsOnUnsupportedDeviceQueue));
  require(!request.properties || (request.flags & CL_QUEUE_ON_DEVICE) == 0 ||
              has_device_queues(*context, request.device),
          CL_INVALID_QUEUE_PROPERTIES);
  auto& defaults = context->default_device_queues();
  const bool is_default = (request.flags & CL_QUEUE_ON_DEVICE_DEFAULT) != 0;
  if (const auto existing = defaults.find(request.device); is_default && existing != defaults.end()) {
    context.resolve<Queue>(existing->second).retain();
    return existing->second;
  }
  const Ref<Queue> queue = Queue::create(context.compartment(), std::move(request));
  queue->publish(Kind::kQueue);
  if (is_default) defaults[queue->device()] = queue->handle();
  return queue->handle();
}

void* create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags) {
  return open_queue(context, device, {.flags = flags});
}

void* create_queue_with_properties(cl_context context, cl_device_id device, const cl_queue_properties* list) {
  const state::Properties properties = property_list(list);
  const auto flags =
      static_cast<cl_command_queue_properties>(property_in(properties, CL_QUEUE_PROPERTIES).value_or(0));
  return open_queue(context, device, {.flags = flags, .properties = properties});
}

void set_default_device_queue(cl_context handle, cl_device_id device, cl_command_queue queue_handle) {
  const Locked<Context> context(handle);
  const state::DeviceIndex index = context->index_of(device);
  require(has_device_queues(*context, index), CL_INVALID_OPERATION);
  // Devices of OpenCL 3.0 may have a default queue that cannot be replaced.
  const state::Bytes offered =
      wire::bytes_in(context->devices()[index]->answers(), CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES);
  require(
      offered.empty() || (wire::from_bytes<cl_bitfield>(offered) & CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT) != 0,
      CL_INVALID_OPERATION);
  const Ref<Queue> queue(&context.resolve<Queue>(queue_handle));
  require(queue->device() == index, CL_INVALID_COMMAND_QUEUE);
  queue->make_default();
}

Bytes queue_info(cl_command_queue handle, cl_command_queue_info name) {
  const Locked<Queue> queue(handle);
  Context& context = queue->context();
  switch (name) {
    case CL_QUEUE_CONTEXT:
      return to_bytes(context.handle());
    case CL_QUEUE_DEVICE:
      return to_bytes(context.devices()[queue->device()]->handle());
    case CL_QUEUE_REFERENCE_COUNT:
      return to_bytes(queue->retained());
    case CL_QUEUE_PROPERTIES:
      return to_bytes(queue->description().flags);
    case CL_QUEUE_PROPERTIES_ARRAY:
      return array_bytes(queue->description().properties.value_or(state::Properties()));
    case CL_QUEUE_DEVICE_DEFAULT: {
      const auto found = context.default_device_queues().find(queue->device());
      return to_bytes(found != context.default_device_queues().end() ? found->second : nullptr);
    }
    default:
      return supervisor::value_of<Bytes>(
          queue.compartment().call(wire::Query{wire::Query::Topic::kQueue, queue->id(), name}));
  }
}

// Commands go to the worker as soon as they can, and it flushes whenever it has caught up.
void flush(cl_command_queue handle) {
  const Locked<Queue> queue(handle);
  require(!queue.compartment().is_lost(), CL_OUT_OF_RESOURCES);
  model::scheduler_of(*queue).dispatcher().note_flush();
  inspection::Inspector::of(*queue).flushes().note_flush(queue->id());
}

void release_queue(cl_command_queue handle) {
  const Locked<Queue> queue(handle);
  inspection::Inspector::of(*queue).flushes().note_flush(queue->id());
  queue->release();
}

void finish(cl_command_queue handle) {
  const Locked<Queue> queue(handle);
  model::Scheduler& scheduler = model::scheduler_of(*queue);
  scheduler.finish(*queue);
  scheduler.await_callbacks(scheduler.callbacks_of(*queue));
}

}  // namespace

void add_queues(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateCommandQueue, create_queue);
  BULKHEAD_ENTRY(table, clCreateCommandQueueWithProperties, create_queue_with_properties);
  BULKHEAD_ENTRY(table, clSetDefaultDeviceCommandQueue, set_default_device_queue);
  BULKHEAD_ENTRY(table, clRetainCommandQueue, retain<Queue>);
  BULKHEAD_ENTRY(table, clReleaseCommandQueue, release_queue);
  BULKHEAD_ENTRY(table, clGetCommandQueueInfo, queue_info);
  BULKHEAD_ENTRY(table, clFlush, flush);
  BULKHEAD_ENTRY(table, clFinish, finish);
}

}  // namespace bulkhead::icd
