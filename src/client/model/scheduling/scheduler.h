#pragma once

#include <cstdint>
#include <set>
#include <unordered_set>
#include <vector>

#include "client/model/base/callbacks.h"
#include "client/model/base/ref.h"
#include "client/model/binding/event_loop.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/object.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/model/scheduling/dispatcher.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/in_place.h"
#include "client/model/scheduling/observer.h"
#include "client/model/scheduling/recorder.h"
#include "client/supervisor/fault.h"

namespace bulkhead::model {

// The failure of an earlier command, which a blocking call returns once.
class LateError : public supervisor::Error {
 public:
  using supervisor::Error::Error;
};

// What entry points see of a context's commands. It decides how long each call must wait: for the driver to
// validate the command, for its source to be read, or for its end. These members throw Error.
class Scheduler {
 public:
  Scheduler(Compartment& compartment, EventLoop& loop, Recorder& recorder, Observer& observer)
      : compartment_(compartment),
        loop_(loop),
        observer_(observer),
        dispatcher_(compartment, loop, recorder) {}

  // For a command of the program's. enqueue() is for those that Bulkhead adds, which nobody observes.
  Ref<Command> submit(Queue& queue, CommandDesc&& desc);
  Ref<Command> enqueue(Queue& queue, CommandDesc&& desc);
  void finish(Queue& queue);
  void wait_for(const std::vector<Ref<Event>>& events);
  // Waits until the program's memory has what finished commands have written in place. Call it before the
  // program learns of any command's end.
  void settle();

  // For a queue or a user event.
  CallbackSource callbacks_of(const Object& origin) const;
  // Has the calling thread wait for them, once it lets go of the lock.
  void await_callbacks(const CallbackSource& source);

  Ref<Event> new_user_event();
  void set_user_event(Event& event, cl_int status);
  void forget_user_event(Event& event) { user_events_.erase(&event); }
  // Whether it is sure to end with no help from the program.
  bool ends_unaided(const Command& command) const { return user_events_.empty() || command.has_started(); }

  // Fails `first` and every command that did not start before it, and those to come until a wait has returned
  // the error. Call Dispatcher::rewind() next.
  void fail_from(const Command& first, cl_int status);
  void fail_all(cl_int status);

  Compartment& compartment() const { return compartment_; }
  EventLoop& loop() const { return loop_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  const Dispatcher& dispatcher() const { return dispatcher_; }
  InPlace& in_place() { return dispatcher_.in_place(); }
  const CommandGraph& graph() const { return dispatcher_.graph(); }

 private:
  bool may_wait_for_program(const QueueCommands& siblings, const CommandDesc& desc) const;
  bool needs_validation(QueueCommands& siblings, const CommandDesc& desc);
  cl_int dry_run(const Queue& queue, const CommandDesc& desc);
  void remember_shape(std::uint64_t shape);
  bool prepare_source(const QueueCommands& siblings, CommandDesc& desc) const;
  void take_source(Command& command);
  void start_without_waiting(Command& command, bool takes_source);
  void announce_wait(const Queue& queue);
  cl_int take_unreported(Queue& queue);

  Compartment& compartment_;
  EventLoop& loop_;
  Observer& observer_;
  Dispatcher dispatcher_;
  std::set<Event*> user_events_;  // Those not yet set.
  std::unordered_set<std::uint64_t> known_shapes_;
  unsigned enqueued_ = 0;
  bool are_queues_linked_ = false;  // A command has waited for one of another queue.
  cl_int unreported_ = CL_SUCCESS;  // For the whole context, after a skipped launch.
};

}  // namespace bulkhead::model
