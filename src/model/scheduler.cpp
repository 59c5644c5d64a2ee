#include "model/scheduler.h"

#include <algorithm>

#include "drivers/traits.h"
#include "model/command.h"
#include "model/context.h"

namespace bulkhead::model {
namespace {

// A thread that only enqueues still takes in completions this often.
constexpr unsigned kEnqueuesPerPump = 32;
constexpr std::size_t kMostKnownShapes = 65536;
constexpr std::size_t kLargestSourceCopy = std::size_t{16} << 20;

// A dry run is a command that is made to fail, so it must have no memory object. Only a launch on plain
// buffers can be validated without its memory.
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

Scheduler::Scheduler(Compartment& compartment) : compartment_(compartment) {}
Scheduler::~Scheduler() = default;

Ref<Command> Scheduler::enqueue(Queue& queue, CommandDesc&& desc) {
  if (queue.has(CL_QUEUE_ON_DEVICE)) throw Error(CL_INVALID_COMMAND_QUEUE);
  compartment_.link();
  const std::optional<std::uint64_t> shape = desc.shape;
  const bool blocking = desc.blocking;
  bool is_new = shape && !known_shapes_.contains(*shape);
  // Behind a user event the verdict might never come, so it is got on a rehearsal.
  const auto may_wait_on_program = [&] {
    return !user_events_.empty() && (!queue.unfinished_.empty() || !desc.waits.empty());
  };
  if (is_new && can_dry_run(desc) && may_wait_on_program()) {
    if (const cl_int verdict = dry_run(queue, desc); verdict != CL_SUCCESS) throw Error(verdict);
    remember_shape(*shape);
    is_new = false;
    compartment_.link();
  }
  // Drivers allocate a buffer at its first use, and that is the call which should fail.
  const bool wants_verdict = (is_new || awaits_allocation(desc)) && !may_wait_on_program();

  bool takes_source =
      !blocking && desc.transfer &&
      desc.transfer->must_take_source_at_once(compartment_.profile(), may_wait_on_program()) &&
      !waits_for_host_memory(*desc.transfer);
  // Waiting for the transfer saves a copy, but may mean waiting for the commands before it.
  if (takes_source && (may_wait_on_program() || (unfinished_ != 0 && desc.transfer->is_heavy() &&
                                                 desc.transfer->bytes() <= kLargestSourceCopy))) {
    desc.transfer->copy_source();
    takes_source = false;
  }
  Ref<Command> command = admit(queue, std::move(desc));
  command->wants_verdict_ = wants_verdict;
  if (wants_verdict) {
    compartment_.wait_until([&] { return !command->wants_verdict_ || command->is_finished(); });
    if (command->refused_) {
      CommandDesc again = std::exchange(command->desc_, {});
      command->desc_.waits = again.waits;
      if (again.transfer) again.transfer->stop();
      attend_to(*command);
      if (!compartment_.make_room(command->verdict_)) throw Error(command->verdict_);
      return enqueue(queue, std::move(again));
    }
    if (shape && !command->wants_verdict_) remember_shape(*shape);
  }
  if (blocking) {
    compartment_.wait_until([&] { return command->is_finished(); });
    if (const cl_int late = take_unreported(queue); late != CL_SUCCESS) throw Error(late);
    if (command->status() != CL_COMPLETE) throw Error(command->status());
    return command;
  }
  if (++enqueued_ % kEnqueuesPerPump == 0) {
    compartment_.pump(Effort::kLight);
  } else {
    advance(Effort::kLight);
  }
  if (takes_source) take_source(*command);
  const Transfer* transfer = command->transfer();
  if (command->stage_ != Command::Stage::kSent || (transfer != nullptr && transfer->is_heavy()) ||
      command->desc_.on_complete) {
    attend_to(*command);
  }
  compartment_.wait_until([this] {
    return compartment_.link_if_live() == nullptr || !compartment_.link_if_live()->has_backlog();
  });
  return command;
}

cl_int Scheduler::dry_run(const Queue& queue, const CommandDesc& desc) {
  wire::TryOperation trial{queue.device(), desc.operation};
  for (wire::Argument& argument : std::get<wire::Launch>(trial.operation).arguments) {
    if (argument.form == wire::Argument::Form::kMemory) argument.object = wire::Id::kNone;
  }
  return compartment_.call(trial).status;
}

void Scheduler::remember_shape(std::uint64_t shape) {
  if (known_shapes_.size() == kMostKnownShapes) known_shapes_.clear();
  known_shapes_.insert(shape);
}

Ref<Command> Scheduler::admit(Queue& queue, CommandDesc&& desc) {
  Ref<Command> command(new (command_memory_) Command(queue, std::move(desc)));
  std::list<Ref<Command>> node{command};
  if (queue.unfinished_.empty()) busy_queues_.emplace(queue.id(), &queue);
  command->listing_ = node.begin();
  queue.unfinished_.splice(queue.unfinished_.end(), node);
  ++unfinished_;
  if (command->desc_.on_complete) ++host_actions_;
  try {
    add_dependencies(*command);
    note_host_memory(*command);
    if (unreported_ != CL_SUCCESS && queue.handle() != nullptr) queue.unreported_ = unreported_;
    if (queue.unreported_ != CL_SUCCESS) command->result_ = queue.unreported_;
    consider(*command);
  } catch (const std::bad_alloc& error) {
    compartment_.abandon(error);
  }
  return command;
}

void Scheduler::take_source(Command& command) {
  if (command.is_finished()) return;
  if (command.stage_ == Command::Stage::kHeld && !command.transfer()->is_heavy())
    return command.transfer()->copy_source();
  compartment_.wait_until([&] { return command.is_finished() || command.stage_ == Command::Stage::kSent; });
}

bool Scheduler::waits_for_host_memory(const Transfer& transfer) const {
  const std::string_view range = transfer.range_to_wait_for();
  return !range.empty() && (host_actions_ != 0 || overlaps_pending_read(range));
}

bool Scheduler::ends_unaided(const Command& command) const {
  return user_events_.empty() || command.stage_ != Command::Stage::kHeld;
}

void Scheduler::note_host_memory(Command& command) {
  const Transfer* transfer = command.transfer();
  if (transfer == nullptr) return;
  command.waits_for_ends_ = waits_for_host_memory(*transfer);
  const std::string_view range = transfer->host_range();
  if (!transfer->to_host() || range.empty()) return;
  command.pending_read_ = pending_reads_.emplace(range.data(), range.size());
  longest_pending_read_ = std::max(longest_pending_read_, range.size());
}

void Scheduler::add_dependencies(Command& command) {
  Queue& queue = command.queue();
  std::vector<Ref<Event>>& waits = command.desc_.waits;
  const auto count = [&](Event& before) {
    ++command.unfinished_before_;
    const Command* earlier = before.as_command();
    if (earlier == nullptr || earlier->stage_ != Command::Stage::kSent) ++command.unsent_before_;
  };
  if (!queue.is_in_order()) {
    const bool is_marker = command.type() == CL_COMMAND_MARKER || command.type() == CL_COMMAND_BARRIER;
    command.is_fence_ = is_marker && waits.empty();
    for (auto each = std::make_reverse_iterator(command.listing_);
         command.is_fence_ && each != queue.unfinished_.rend(); ++each) {
      waits.emplace_back(each->get());
      if ((*each)->is_fence_) break;
    }
    if (queue.barrier_ != nullptr) waits.emplace_back(queue.barrier_);
    if (command.type() == CL_COMMAND_BARRIER) queue.barrier_ = &command;
  } else if (command.listing_ != queue.unfinished_.begin()) {
    command.previous_ = std::prev(command.listing_)->get();
    command.previous_->next_ = &command;
    count(*command.previous_);
  }
  for (const Ref<Event>& event : waits) {
    if (event->status() < CL_COMPLETE) command.result_ = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (event->is_finished()) continue;
    event->waiters_.push_back(&command);
    count(*event);
  }
}

// May say yes in vain, which only costs some overlap.
bool Scheduler::overlaps_pending_read(std::string_view range) const {
  constexpr int kMostLooks = 16;
  const auto address = [](const char* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  auto read = pending_reads_.lower_bound(range.data() + range.size());
  for (int looks = 0; read != pending_reads_.begin(); ++looks) {
    --read;
    if (address(read->first) + longest_pending_read_ <= address(range.data())) return false;
    if (address(read->first) + read->second > address(range.data()) || looks == kMostLooks) return true;
  }
  return false;
}

cl_int Scheduler::take_unreported(Queue& queue) {
  if (compartment_.is_lost()) return CL_OUT_OF_RESOURCES;
  if (queue.handle() != nullptr && unreported_ != CL_SUCCESS)
    queue.unreported_ = std::exchange(unreported_, CL_SUCCESS);
  return std::exchange(queue.unreported_, CL_SUCCESS);
}

void Scheduler::finish(Queue& queue) {
  if (!queue.unfinished_.empty()) {
    const wire::Id last = queue.unfinished_.back()->id();
    if (supervisor::Link* link = compartment_.link_if_live();
        link != nullptr && compartment_.has_one_caller() &&
        !compartment_.profile().has(drivers::kUsesHostCores)) {
      link->post(wire::Awaited{queue.id()});
    }
    compartment_.wait_until(
        [&] { return queue.unfinished_.empty() || queue.unfinished_.front()->id() > last; });
  }
  if (const cl_int late = take_unreported(queue); late != CL_SUCCESS) throw Error(late);
}

void Scheduler::wait_for(const std::vector<Ref<Event>>& events) {
  cl_int outcome = CL_SUCCESS;
  for (const Ref<Event>& event : events) {
    compartment_.wait_until([&] { return event->is_finished(); });
    if (event->status() == CL_COMPLETE) continue;
    outcome = compartment_.is_lost() ? CL_OUT_OF_RESOURCES : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (const Command* command = event->as_command()) take_unreported(command->queue());
  }
  if (outcome != CL_SUCCESS) throw Error(outcome);
}

Ref<Event> Scheduler::new_user_event() {
  if (compartment_.is_lost()) throw Error(CL_OUT_OF_RESOURCES);
  Ref<Event> event = make<Event>(compartment_);
  user_events_.insert(event.get());
  return event;
}

void Scheduler::set_user_event(Event& event, cl_int status) {
  if (user_events_.erase(&event) == 0)
    throw Error(compartment_.is_lost() ? CL_OUT_OF_RESOURCES : CL_INVALID_OPERATION);
  event.set_status(status);
  release_dependents(event, false);
  compartment_.pump(Effort::kLight);
  compartment_.announce();
}

void Scheduler::attend_to(Command& command) {
  if (!command.is_finished() && !std::exchange(command.attended_, true)) ++attended_;
}

}  // namespace bulkhead::model
