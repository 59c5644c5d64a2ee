#pragma once

#include <cstdint>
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
#include "client/model/scheduling/user_events.h"
#include "client/model/scheduling/verifier.h"
#include "client/supervisor/fault.h"

namespace bulkhead::model {

// Thrown by a blocking call to report that an earlier command has failed. Each such failure is reported once.
class LateError : public supervisor::Error {
 public:
  using supervisor::Error::Error;
};

// The interface through which entry points enqueue commands and wait for them. It decides how long each call
// must block: until the driver has validated the command, until a write's source has been read, or until the
// command ends. The Dispatcher does the sending. Members throw Error.
class Scheduler {
 public:
  Scheduler(Compartment& compartment, EventLoop& loop, Recorder& recorder, Observer& observer,
            Verifier* verifier)
      : compartment_(compartment),
        loop_(loop),
        observer_(observer),
        verifier_(verifier),
        dispatcher_(compartment, loop, recorder, verifier) {}

  // submit() is for the program's commands, and tells the Observer. enqueue() is for commands that Bulkhead
  // adds itself, and does not.
  Ref<Command> submit(Queue& queue, CommandDesc&& desc);
  Ref<Command> enqueue(Queue& queue, CommandDesc&& desc);
  void finish(Queue& queue);
  void wait_for(const std::vector<Ref<Event>>& events);
  // Waits until the program's memory has the results of finished commands that work in place (see InPlace).
  // Call it before the program learns of any command's end.
  void settle();

  // Says in which lane the callbacks of `origin` run. `origin` is a queue or a user event.
  CallbackSource callbacks_of(const Object& origin) const;
  // Makes the calling thread wait for that source's callbacks, after it has released the lock.
  void await_callbacks(const CallbackSource& source);

  Ref<Event> new_user_event();
  void set_user_event(Event& event, cl_int status);
  UserEvents& user_events() { return user_events_; }
  const UserEvents& user_events() const { return user_events_; }
  // Whether the command is sure to end without the program setting a user event.
  bool ends_unaided(const Command& command) const { return user_events_.empty() || command.has_started(); }

  // Fails `first`, and every command that did not start before it. New commands fail too, until a wait has
  // returned the error. Call Dispatcher::rewind() next.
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
  void await(Event& event);
  void announce_wait(const Queue& queue);
  cl_int take_unreported(Queue& queue);

  Compartment& compartment_;
  EventLoop& loop_;
  Observer& observer_;
  Verifier* const verifier_;
  Dispatcher dispatcher_;
  UserEvents user_events_;
  std::unordered_set<std::uint64_t> known_shapes_;
  unsigned enqueued_ = 0;
  bool are_queues_linked_ = false;  // Whether any command has waited for a command of another queue.
  // After a skipped launch, the error that the next wait on any queue returns.
  cl_int unreported_ = CL_SUCCESS;
};

}  // namespace bulkhead::model
