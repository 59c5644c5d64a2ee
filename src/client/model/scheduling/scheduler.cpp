#include "client/model/scheduling/scheduler.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/os/core_use.h"
#include "base/os/toggles.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/model/base/callbacks.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/binding/event_loop.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/observer.h"
#include "client/model/scheduling/transfer.h"
#include "client/model/scheduling/user_events.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

// A thread that only enqueues still takes in completions this often.
constexpr unsigned kEnqueuesPerPump = 32;
constexpr std::size_t kMostKnownShapes = 65536;
constexpr std::size_t kLargestSourceCopy = std::size_t{16} << 20;

// A dry run is a command that is made to fail, and some drivers break the memory objects of a failed command.
// So a dry run passes null in their place, which is valid only for a launch whose memory objects are all
// buffers.
static_assert(drivers::is_assumed_everywhere(drivers::kBreaksMemoryOfFailedCommands));
bool can_dry_run(const CommandDesc& desc) {
  return desc.kernel && std::ranges::all_of(desc.writes, [](const Ref<Memory>& memory) {
           return memory->type() == CL_MEM_OBJECT_BUFFER;
         });
}

bool awaits_allocation(const CommandDesc& desc) {
  bool any = false;
  desc.for_each_memory([&](const Memory& memory) { any |= memory.awaits_allocation(); });
  return any;
}

}  // namespace

Ref<Command> Scheduler::submit(Queue& queue, CommandDesc&& desc) {
  if (verifier_ != nullptr && desc.kernel) verifier_->enqueueing(desc);
  const Observer::Enqueued enqueued = observer_.enqueueing(queue, desc);
  Ref<Command> command;
  try {
    command = enqueue(queue, std::move(desc));
  } catch (...) {
    if (enqueued) enqueued(nullptr);
    throw;
  }
  if (enqueued) enqueued(command.get());
  return command;
}

Ref<Command> Scheduler::enqueue(Queue& queue, CommandDesc&& desc) {
  using Validation = Command::Validation;
  if (queue.has(CL_QUEUE_ON_DEVICE)) throw Error(CL_INVALID_COMMAND_QUEUE);
  compartment_.connection();
  QueueCommands& siblings = dispatcher_.graph().commands_of(queue);
  const std::optional<std::uint64_t> shape = desc.shape;
  const bool blocking = desc.blocking;
  const bool validates = needs_validation(siblings, desc);
  const bool takes_source = prepare_source(siblings, desc);
  desc.for_each_memory([](Memory& memory) { memory.note_use(); });
  for (const Ref<Event>& event : desc.waits)
    are_queues_linked_ |= event->as_command() != nullptr && &event->as_command()->queue() != &queue;

  Ref<Command> command(new Command(*this, siblings, std::move(desc)));
  if (unreported_ != CL_SUCCESS && queue.handle() != nullptr) siblings.unreported = unreported_;
  dispatcher_.add(*command, validates ? Validation::kPending : Validation::kNotAsked, siblings.unreported);

  if (validates) {
    loop_.wait_until([&] { return command->validation() != Validation::kPending || command->is_finished(); });
    if (command->is_refused()) {
      CommandDesc again = command->take_back_desc();
      dispatcher_.finish_in_background(*command);
      if (!compartment_.make_room(command->refusal())) throw Error(command->refusal());
      return enqueue(queue, std::move(again));
    }
    if (shape && command->validation() == Validation::kAccepted) remember_shape(*shape);
  }
  if (!blocking) {
    start_without_waiting(*command, takes_source);
    return command;
  }
  await(*command);
  if (const cl_int late = take_unreported(queue); late != CL_SUCCESS) throw LateError(late);
  if (command->status() != CL_COMPLETE) throw Error(command->status());
  settle();
  return command;
}

// Whether a user event may hold the command back, so that its caller must not wait for it.
bool Scheduler::may_wait_for_program(const QueueCommands& siblings, const CommandDesc& desc) const {
  return !user_events_.empty() && (!siblings.unfinished.empty() || !desc.waits.empty());
}

bool Scheduler::needs_validation(QueueCommands& siblings, const CommandDesc& desc) {
  bool is_new = desc.shape && !(known_shapes_.contains(*desc.shape) && os::is_on("known-shapes"));
  // A command behind a user event may never reach the driver, so the driver validates a dry run instead.
  if (is_new && can_dry_run(desc) && may_wait_for_program(siblings, desc)) {
    if (const cl_int status = dry_run(siblings.queue, desc); status != CL_SUCCESS) throw Error(status);
    remember_shape(*desc.shape);
    is_new = false;
    compartment_.connection();
  }
  // Some drivers allocate a buffer only at its first use. If there is no room, the call that enqueues that
  // use must return the error, so it waits too.
  return (is_new || awaits_allocation(desc)) && !may_wait_for_program(siblings, desc);
}

cl_int Scheduler::dry_run(const Queue& queue, const CommandDesc& desc) {
  wire::TryOperation trial{queue.device(), desc.operation};
  for (state::Argument& argument : std::get<state::Launch>(trial.operation).arguments) {
    if (argument.form == state::Argument::Form::kMemory) argument.object = state::Id::kNone;
  }
  return compartment_.call(trial).status;
}

void Scheduler::remember_shape(std::uint64_t shape) {
  if (known_shapes_.size() == kMostKnownShapes) known_shapes_.clear();
  known_shapes_.insert(shape);
}

// Some non-blocking writes must have read their source by the time the call returns. For such a write, this
// either copies the source now, or returns true so that the caller runs take_source().
bool Scheduler::prepare_source(const QueueCommands& siblings, CommandDesc& desc) const {
  if (desc.blocking || !desc.transfer) return false;
  Transfer& transfer = *desc.transfer;
  const bool may_be_held = may_wait_for_program(siblings, desc);
  if (!transfer.must_take_source_at_once(compartment_.profile(), may_be_held) ||
      dispatcher_.host_hazards().must_wait(transfer) ||
      (transfer.description().purpose == Transfer::Description::Purpose::kCopy &&
       dispatcher_.in_place().overlaps(transfer.host_range())))
    return false;
  // Waiting for the transfer saves a copy, but may mean waiting for the commands before it.
  const bool copies =
      may_be_held || (!graph().empty() && transfer.is_heavy() && transfer.bytes() <= kLargestSourceCopy);
  if (copies) transfer.copy_source();
  return !copies;
}

void Scheduler::take_source(Command& command) {
  if (command.is_finished()) return;
  if (!command.has_started() && !command.transfer()->is_heavy()) return command.transfer()->copy_source();
  loop_.wait_until([&] { return command.is_finished() || command.is_sent(); });
}

void Scheduler::start_without_waiting(Command& command, bool takes_source) {
  if (++enqueued_ % kEnqueuesPerPump == 0) {
    loop_.pump(Effort::kLight);
  } else {
    dispatcher_.advance(Effort::kLight);
  }
  if (takes_source) take_source(command);
  const Transfer* transfer = command.transfer();
  // The program's threads fill every core, so the service thread would be slow to copy. This thread does it.
  if (transfer != nullptr && transfer->is_heavy() && !transfer->to_host() && os::program_fills_cores())
    dispatcher_.advance(Effort::kAny);
  transfer = command.transfer();  // Finishing the command destroys its transfer.
  if (!command.is_sent() || (transfer != nullptr && transfer->is_heavy() && transfer->to_host()) ||
      command.desc().on_complete || command.desc().is_announced)
    dispatcher_.finish_in_background(command);
  // A full ring slows the program down to the worker's pace.
  loop_.wait_until([this] {
    supervisor::Connection* connection = compartment_.binding().connection();
    return connection == nullptr || (!connection->has_backlog() && !dispatcher_.holds_too_many());
  });
}

cl_int Scheduler::take_unreported(Queue& queue) {
  if (compartment_.is_lost()) return CL_OUT_OF_RESOURCES;
  cl_int& of_queue = dispatcher_.graph().commands_of(queue).unreported;
  if (queue.handle() != nullptr && unreported_ != CL_SUCCESS)
    of_queue = std::exchange(unreported_, CL_SUCCESS);
  return std::exchange(of_queue, CL_SUCCESS);
}

// Tells the worker that a thread waits for this queue. A CPU device's worker is not told: it reports the end
// of each batch anyway, and the cores are better spent on the work itself.
void Scheduler::announce_wait(const Queue& queue) {
  supervisor::Connection* connection = compartment_.binding().connection();
  if (connection != nullptr && !compartment_.profile().has(drivers::kUsesHostCores))
    connection->post(wire::Awaited{queue.id()});
}

void Scheduler::await(Event& event) {
  const UserEvents::Wait wait(user_events_, event);
  loop_.wait_until([&] { return event.is_finished(); });
}

void Scheduler::finish(Queue& queue) {
  const Event::Mark end = observer_.waiting_for(queue);
  if (const QueueCommands* busy = graph().busy_queue(queue.id())) {
    const state::Id last = busy->unfinished.back()->id();
    announce_wait(queue);
    const auto has_ended = [&] { return busy->unfinished.empty() || busy->unfinished.front()->id() > last; };
    // On an out-of-order queue, a user event may hold back any of them.
    while (!user_events_.empty() && !queue.is_in_order() && !has_ended())
      await(*Ref<Event>(busy->unfinished.front().get()));
    if (!has_ended()) {
      const UserEvents::Wait wait(user_events_, *busy->unfinished.back());
      loop_.wait_until(has_ended);
    }
  }
  observer_.waited(end);
  settle();
  if (const cl_int late = take_unreported(queue); late != CL_SUCCESS) throw Error(late);
}

void Scheduler::wait_for(const std::vector<Ref<Event>>& events) {
  cl_int outcome = CL_SUCCESS;
  for (const Ref<Event>& event : events) {
    if (const Command* command = event->is_finished() ? nullptr : event->as_command())
      observer_.waiting_for(*command);
    await(*event);
    if (event->status() == CL_COMPLETE) continue;
    outcome = compartment_.is_lost() ? CL_OUT_OF_RESOURCES : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (const Command* command = event->as_command()) take_unreported(command->queue());
  }
  settle();
  if (outcome != CL_SUCCESS) throw Error(outcome);
  for (const Ref<Event>& event : events) observer_.waited(event->mark());
}

void Scheduler::settle() {
  if (!dispatcher_.ask_to_settle()) return;
  const std::uint64_t before = dispatcher_.times_settled();
  loop_.wait_until([&] { return dispatcher_.times_settled() != before || compartment_.is_lost(); });
  if (dispatcher_.times_settled() == before) throw Error(CL_OUT_OF_RESOURCES);
}

// Callbacks run in the order of their commands. Once queues wait for each other, that order spans queues, so
// they must all share one lane.
CallbackSource Scheduler::callbacks_of(const Object& origin) const {
  const bool has_own_lane =
      compartment_.profile().has(drivers::kCallsBackForQueuesAtOnce) && !are_queues_linked_;
  return {has_own_lane ? static_cast<const void*>(&origin) : &compartment_.mutex(), origin.id()};
}

void Scheduler::await_callbacks(const CallbackSource& source) {
  if (!has_callbacks_to_run()) return;
  compartment_.mutex().defer([source, of_context = CallbackSource{&compartment_.mutex()},
                              is_patient = compartment_.profile().has(drivers::kCallsBackBeforeWaitsEnd)] {
    let_callbacks_catch_up(source, is_patient);
    if (of_context.lane != source.lane) let_callbacks_catch_up(of_context, false);
  });
}

Ref<Event> Scheduler::new_user_event() {
  if (compartment_.is_lost()) throw Error(CL_OUT_OF_RESOURCES);
  Ref<Event> event = make<Event>(compartment_, *this);
  user_events_.add(*event);
  return event;
}

void Scheduler::set_user_event(Event& event, cl_int status) {
  observer_.setting_user_event(event, status);
  if (!user_events_.remove(event))
    throw Error(compartment_.is_lost() ? CL_OUT_OF_RESOURCES : CL_INVALID_OPERATION);
  dispatcher_.set_user_event(event, status);
  loop_.pump(Effort::kLight);
  loop_.announce();
}

void Scheduler::fail_from(const Command& first, cl_int status) {
  dispatcher_.fail_from(&first, status);
  unreported_ = status;
}

void Scheduler::fail_all(cl_int status) {
  dispatcher_.fail_from(nullptr, status);
  dispatcher_.rewind();
  for (Event* event : user_events_.take_all()) dispatcher_.set_user_event(*event, status);
  dispatcher_.advance(Effort::kAny);
  in_place().give_up();
}

}  // namespace bulkhead::model
