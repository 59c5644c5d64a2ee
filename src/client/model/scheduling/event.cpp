#include "client/model/scheduling/event.h"
#include <exception>
#include <memory>
#include <utility>

#include "client/model/base/callbacks.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/object.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/model/scheduling/scheduler.h"

namespace bulkhead::model {
namespace {

// The status to tell the program's callback.
cl_int settle_for_callback(const std::shared_ptr<Compartment>& compartment, Scheduler& scheduler) {
  const ContextLock lock(compartment);
  try {
    scheduler.settle();
    return CL_COMPLETE;
  } catch (const std::exception&) {
    return CL_OUT_OF_RESOURCES;
  }
}

}  // namespace

Event::~Event() {
  if (type_ == CL_COMMAND_USER) scheduler_.user_events().remove(*this);
}

Command* Event::as_command() { return type_ == CL_COMMAND_USER ? nullptr : static_cast<Command*>(this); }

CallbackSource Event::callback_source() {
  const Command* const command = as_command();
  CallbackSource source =
      scheduler_.callbacks_of(command != nullptr ? static_cast<Object&>(command->queue()) : *this);
  source.event = id();
  return source;
}

void Event::when(cl_int trigger, Callback callback) {
  prepare_callbacks();
  if (status_ <= trigger) return fire(trigger, std::move(callback));
  callbacks_.emplace_back(trigger, std::move(callback));
  if (Command* command = as_command()) scheduler_.dispatcher().finish_in_background(*command);
}

void Event::set_status(cl_int status) {
  status_ = status;
  if (callbacks_.empty()) return;
  auto waiting = std::exchange(callbacks_, {});
  for (const cl_int stage : {CL_SUBMITTED, CL_RUNNING, CL_COMPLETE}) {
    for (auto& [trigger, callback] : waiting) {
      if (trigger != stage) continue;
      if (status <= trigger) {
        fire(trigger, std::move(callback));
      } else {
        callbacks_.emplace_back(trigger, std::move(callback));
      }
    }
  }
}

void Event::fire(cl_int trigger, Callback callback) {
  const cl_int told = status_ < CL_COMPLETE ? status_ : trigger;
  const bool settles = told == CL_COMPLETE && scheduler_.in_place().has_stale();
  CallbackSource source = callback_source();
  if (Command* command = as_command()) {
    CommandGraph::for_each_dependent(*command, [&](const Command& dependent) {
      source.holds_up_commands = true;
      source.holds_up_other_queue |= dependent.queue().id() != source.queue;
    });
  }
  post_callback(source, [this, told, settles, run = std::move(callback),
                         compartment = compartment().shared_from_this()] {
    run(settles ? settle_for_callback(compartment, scheduler_) : told);
    const ContextLock lock(compartment);
    drop();
  });
  hold();
}

}  // namespace bulkhead::model
