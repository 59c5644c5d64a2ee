// Events, markers and barriers.
#include <cstddef>
#include <optional>
#include <vector>
#include "client/icd/entry.h"
#include "client/icd/submission.h"
#include "client/inspection/inspector.h"
#include "client/model/base/demands.h"
#include "client/model/binding/event_loop.h"
#include "client/model/objects/context.h"
#include "client/model/objects/context_lock.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "protocol/wire/notices.h"

namespace bulkhead::icd {
namespace {

using inspection::Inspector;
using model::Event;

void* create_user_event(cl_context handle) {
  const Locked<model::Context> context(handle);
  return model::scheduler_of(*context).new_user_event()->publish(Kind::kEvent);
}

void await_callbacks(Event& event) { event.scheduler().await_callbacks(event.callback_source()); }

void set_user_event(cl_event handle, cl_int status) {
  const Locked<Event> event(handle);
  require(event->type() == CL_COMMAND_USER, CL_INVALID_EVENT);
  require(status <= CL_COMPLETE, CL_INVALID_VALUE);
  model::scheduler_of(*event).set_user_event(*event, status);
  await_callbacks(*event);
}

void wait_for_events(cl_uint count, const cl_event* handles) {
  require(count != 0 && handles != nullptr, CL_INVALID_VALUE);
  const Locked<Event> first(handles[0]);
  std::vector<Ref<Event>> events;
  for (cl_uint i = 0; i < count; ++i) events.emplace_back(&first.resolve<Event>(handles[i]));
  for (const Ref<Event>& event : events) {
    if (const model::Command* command = event->as_command())
      Inspector::of(*event).flushes().note_flush(command->queue().id());
  }
  model::scheduler_of(*first).wait_for(events);
  for (const Ref<Event>& event : events) await_callbacks(*event);
}

cl_int latest_status(Event& event) {
  if (!event.is_finished()) model::runtime_of(event).loop().pump(model::Effort::kLight);
  const cl_int status = event.status();
  event.is_finished() ? Inspector::of(event).polled(event) : model::runtime_of(event).loop().hurry_worker();
  if (status == CL_COMPLETE) model::scheduler_of(event).settle();
  return status;
}

Bytes event_info(cl_event handle, cl_event_info name) {
  const Locked<Event> event(handle);
  switch (name) {
    case CL_EVENT_COMMAND_QUEUE:
      return to_bytes(event->as_command() != nullptr ? event->as_command()->queue().handle() : nullptr);
    case CL_EVENT_CONTEXT:
      return to_bytes(event->context().handle());
    case CL_EVENT_COMMAND_TYPE:
      return to_bytes(event->type());
    case CL_EVENT_REFERENCE_COUNT:
      return to_bytes(event->retained());
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
      return to_bytes(Inspector::of(*event).flushes().may_show_status(*event) ? latest_status(*event)
                                                                              : CL_QUEUED);
    default:
      throw Error(CL_INVALID_VALUE);
  }
}

Bytes profiling_info(cl_event handle, cl_profiling_info name) {
  const Locked<Event> event(handle);
  const model::Command* command = event->as_command();
  require(command != nullptr && latest_status(*event) == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE);
  const std::optional<wire::Profile>& profile = command->profile();
  // Under --trace every command has a profile.
  require(profile && command->queue().has(CL_QUEUE_PROFILING_ENABLE), CL_PROFILING_INFO_NOT_AVAILABLE);
  const std::size_t index = name - CL_PROFILING_COMMAND_QUEUED;
  require(index < wire::Profile::kCount, CL_INVALID_VALUE);
  require(profile->statuses.at(index) == CL_SUCCESS, profile->statuses.at(index));
  return to_bytes(profile->times.at(index));
}

void set_event_callback(cl_event handle, cl_int trigger, void(CL_CALLBACK* notify)(cl_event, cl_int, void*),
                        void* user_data) {
  const Locked<Event> event(handle);
  require(notify != nullptr && trigger >= CL_COMPLETE && trigger <= CL_SUBMITTED, CL_INVALID_VALUE);
  // The event lives until its callbacks have run.
  const auto callback = [=, &subject = *event](cl_int status) {
    if (status <= CL_COMPLETE && model::demands().every_wait) {
      const model::ContextLock lock(model::runtime_of(subject).shared());
      Inspector::of(subject).waited(subject.mark());
    }
    call_program(notify, handle, status, user_data);
  };
  Inspector::of(*event).flushes().when_flushed(*event,
                                               [=, &subject = *event] { subject.when(trigger, callback); });
  if (event->status() <= trigger) await_callbacks(*event);
}

template <cl_command_type kType>
void enqueue_fence(const Submission& call) {
  call.submit({.type = kType});
}

void enqueue_marker(cl_command_queue queue, cl_event* event) {
  const Submission call(queue, 0, nullptr, event);
  require(event != nullptr, CL_INVALID_VALUE);
  call.submit({.type = CL_COMMAND_MARKER});
}

void enqueue_barrier(cl_command_queue queue) {
  enqueue_fence<CL_COMMAND_BARRIER>({queue, 0, nullptr, nullptr});
}

void enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event* events) {
  const Submission call(queue, count, events, nullptr);
  require(count != 0 && events != nullptr, CL_INVALID_VALUE);
  for (cl_uint i = 0; i < count; ++i)
    call.resolve<Event>(events[i]);  // This call has its own code for a bad one.
  call.submit({.type = CL_COMMAND_BARRIER});
}

}  // namespace

void add_events(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateUserEvent, create_user_event);
  BULKHEAD_ENTRY(table, clSetUserEventStatus, set_user_event);
  BULKHEAD_ENTRY(table, clRetainEvent, retain<Event>);
  BULKHEAD_ENTRY(table, clReleaseEvent, release<Event>);
  BULKHEAD_ENTRY(table, clWaitForEvents, wait_for_events);
  BULKHEAD_ENTRY(table, clGetEventInfo, event_info);
  BULKHEAD_ENTRY(table, clGetEventProfilingInfo, profiling_info);
  BULKHEAD_ENTRY(table, clSetEventCallback, set_event_callback);
  BULKHEAD_ENTRY(table, clEnqueueMarkerWithWaitList, enqueue_fence<CL_COMMAND_MARKER>);
  BULKHEAD_ENTRY(table, clEnqueueBarrierWithWaitList, enqueue_fence<CL_COMMAND_BARRIER>);
  BULKHEAD_ENTRY(table, clEnqueueMarker, enqueue_marker);
  BULKHEAD_ENTRY(table, clEnqueueBarrier, enqueue_barrier);
  BULKHEAD_ENTRY(table, clEnqueueWaitForEvents, enqueue_wait);
}

}  // namespace bulkhead::icd
