// The scheduler's engine: from ready, through the worker, to finished.
#include <algorithm>

#include "model/command.h"
#include "model/context.h"

namespace bulkhead::model {
namespace {

using supervisor::Link;

// Smaller copies are done without letting go of the lock.
constexpr std::size_t kLargeCopyBytes = std::size_t{64} << 10;

template <typename List>
Command& pop_first(List& list) {
  Command* first = list.front();
  list.pop_front();
  return *first;
}

}  // namespace

// Puts the command on the list that it has become due for, if any.
void Scheduler::consider(Command& command) {
  if (command.listed_ || command.verdict_call_ != wire::CallId::kNone) return;
  const bool failed = command.result_ != CL_COMPLETE;
  const bool is_done = failed || (command.stage_ == Command::Stage::kSent &&
                                  (command.transfer() == nullptr || command.moved_all_));
  if (is_done) {
    if (command.submissions_out_ != 0 || command.unfinished_before_ != 0) return;
    finishable_.push_back(&command);
  } else {
    const auto blockers = command.waits_for_ends_ ? command.unfinished_before_ : command.unsent_before_;
    if (command.stage_ == Command::Stage::kHeld && blockers != 0) return;
    ready_.push_back(&command);
  }
  command.listed_ = true;
}

void Scheduler::advance(Effort effort) {
  while (has_ready(effort)) {
    if (!finishable_.empty()) {
      conclude(pop_first(finishable_));
    } else if (const Link* link = compartment_.link_if_live(); link == nullptr || link->fault()) {
      return;
    } else {
      step(pop_first(ready_.empty() ? heavy_ : ready_), effort);
    }
  }
}

void Scheduler::pause(bool paused) {
  paused_ = paused;
  if (paused || paused_commands_.empty()) return;
  ready_.insert(ready_.end(), paused_commands_.begin(), paused_commands_.end());
  paused_commands_.clear();
}

void Scheduler::step(Command& command, Effort effort) {
  Link& link = *compartment_.link_if_live();
  if (command.result_ != CL_COMPLETE) {
    command.listed_ = false;
    return consider(command);
  }
  try {
    if (command.stage_ == Command::Stage::kHeld) {
      if (paused_) return paused_commands_.push_back(&command);
      command.stage_ = Command::Stage::kStarted;
      command.first_ticket_ = link.new_ticket();
      ++started_;
      count_launch(command, 1);
      if (report::is_tracing()) command.started_at_ = report::TraceClock::now();
      if (Transfer* transfer = command.transfer()) transfer->start(compartment_, link);
    }
    if (command.transfer() != nullptr) return step_transfer(command, link, effort);
    wire::Operation marker;
    if (command.stage_ != Command::Stage::kSent) {
      submit(command, link, command.refused_ ? marker : command.desc_.operation, true);
    }
    command.listed_ = false;
    consider(command);
  } catch (const supervisor::WorkerFailed&) {
    command.listed_ = false;  // It starts over, or fails, with the rest.
  } catch (const std::exception&) {
    command.listed_ = false;
    fail_late(command, CL_OUT_OF_HOST_MEMORY);
    consider(command);
  }
}

void Scheduler::step_transfer(Command& command, Link& link, Effort effort) {
  using MoveKind = Transfer::Move::Kind;
  Transfer& transfer = *command.transfer();
  while (command.result_ == CL_COMPLETE && command.verdict_call_ == wire::CallId::kNone && !link.fault()) {
    Transfer::Move move = transfer.next(link);
    if (move.kind == MoveKind::kSend) {
      submit(command, link, move.operation, move.is_last);
    } else if (move.kind == MoveKind::kCopy) {
      if (effort == Effort::kLight && transfer.is_heavy()) return heavy_.push_back(&command);
      if (move.bytes < kLargeCopyBytes) {
        transfer.copy();
      } else {
        const report::Span span("bulkhead", "host copy", move.bytes);
        compartment_.unlocked([&] { transfer.copy(); });
      }
      transfer.copied();
    } else if (move.kind == MoveKind::kWaitForStaging) {
      return starved_.push_back(&command);
    } else {
      command.moved_all_ = move.kind == MoveKind::kDone;
      break;
    }
  }
  command.listed_ = false;
  if (command.moved_all_ || command.result_ != CL_COMPLETE) consider(command);
  if (transfer.is_heavy()) wake_starved();
}

void Scheduler::wake_starved() {
  if (starved_.empty()) return;
  ready_.insert(ready_.end(), starved_.begin(), starved_.end());
  starved_.clear();
}

void Scheduler::submit(Command& command, Link& link, wire::Operation& operation, bool is_last) {
  Queue& queue = command.queue();
  const bool is_first = command.last_ticket_ == wire::Ticket::kNone;
  wire::Request request = wire::Enqueue{.ticket = link.new_ticket(), .queue = queue.id()};
  auto& message = std::get<wire::Enqueue>(request);
  if (!is_first) {
    message.after = command.last_ticket_;
    if (!queue.is_in_order()) message.waits.push_back(command.last_ticket_);
  } else if (command.previous_ != nullptr) {
    message.after = command.previous_->last_ticket_;
  }
  for (const Ref<Event>& event : command.desc_.waits) {
    const Command* before = is_first && !event->is_finished() ? event->as_command() : nullptr;
    if (before != nullptr) message.waits.push_back(before->last_ticket_);
  }
  message.profiled = (command.desc_.observed && queue.has(CL_QUEUE_PROFILING_ENABLE)) || report::is_tracing();
  message.observed =
      command.desc_.observed || command.desc_.transfer || compartment_.times_commands() || message.profiled;

  queue.in_flight_.push_back({message.ticket, &command});
  ++command.submissions_out_;
  command.last_ticket_ = message.ticket;
  message.operation = std::move(operation);
  if (command.wants_verdict_) {
    command.verdict_call_ = link.ask(request);
    judged_.push_back(&command);
  } else {
    link.post(request);
  }
  operation = std::move(message.operation);
  if (is_last) mark_sent(command);
}

void Scheduler::mark_sent(Command& command) {
  if (std::exchange(command.stage_, Command::Stage::kSent) == Command::Stage::kSent) return;
  if (command.status() > CL_SUBMITTED) command.set_status(CL_SUBMITTED);
  const auto tell = [this](Command* dependent) {
    if (dependent != nullptr && --dependent->unsent_before_ == 0) consider(*dependent);
  };
  tell(command.next_);
  std::for_each(command.waiters_.begin(), command.waiters_.end(), tell);
}

void Scheduler::take_in(Link& link) {
  if (!judged_.empty()) take_verdicts(link);
  for (auto& completions = link.completions(); !completions.empty(); completions.pop_front()) {
    take(completions.front(), link);
  }
  // What has ended belongs in the journal, and no longer among the suspects of a fault.
  while (!finishable_.empty()) conclude(pop_first(finishable_));
}

void Scheduler::take_verdicts(Link& link) {
  std::erase_if(judged_, [&](Command* command) {
    const std::optional<wire::Reply> reply = link.take_reply(command->verdict_call_);
    if (!reply) return false;
    command->verdict_call_ = wire::CallId::kNone;
    command->wants_verdict_ = false;
    command->verdict_ = reply->status;
    command->refused_ = reply->status != CL_SUCCESS;
    if (command->refused_) {
      mark_sent(*command);
    } else {
      command->desc_.for_each_memory(std::mem_fn(&Memory::note_allocated));
    }
    consider(*command);
    return true;
  });
}

void Scheduler::take(const wire::Completed& completed, Link& link) {
  const auto found = busy_queues_.find(completed.queue);
  if (found != busy_queues_.end() && completed.status <= CL_COMPLETE) {
    auto& in_flight = found->second->in_flight_;
    const auto subject = std::lower_bound(
        in_flight.begin(), in_flight.end(), completed.ticket,
        [](const Queue::Submission& each, wire::Ticket ticket) { return each.ticket < ticket; });
    if (subject != in_flight.end() && subject->ticket == completed.ticket && subject->command != nullptr) {
      for (auto each = found->second->is_in_order() ? in_flight.begin() : subject; each <= subject; ++each) {
        submission_ended(*std::exchange(each->command, nullptr), completed, each == subject);
      }
      while (!in_flight.empty() && in_flight.front().command == nullptr) in_flight.pop_front();
      return;
    }
  }
  link.fail({supervisor::cause::kCorrupt, 0, "it reported the end of a command that it never had"});
}

void Scheduler::submission_ended(Command& command, const wire::Completed& completed, bool is_subject) {
  --command.submissions_out_;
  if (Transfer* transfer = command.transfer()) transfer->submission_ended();
  if (completed.status != CL_COMPLETE) {
    fail_late(command, completed.status);
    if (is_subject) command.failed_tickets_.push_back(completed.ticket);
  }
  if (is_subject && completed.profile) {
    // Of several submissions, the first tells when the command began and the last when it ended.
    constexpr std::size_t kEnd = CL_PROFILING_COMMAND_END - CL_PROFILING_COMMAND_QUEUED;
    const wire::Profile first = command.profile_.value_or(*completed.profile);
    command.profile_ = completed.profile;
    std::copy_n(first.times.begin(), kEnd, command.profile_->times.begin());
    command.profile_->issued_at = first.issued_at;
  }
  consider(command);
}

void Scheduler::fail_late(Command& command, cl_int status) {
  if (command.result_ != CL_COMPLETE) return;
  command.result_ = status;
  command.failed_late_ = true;
}

void Scheduler::record(Command& command) {
  RecoveryPolicy& policy = compartment_.policy();
  try {
    if (Transfer* transfer = command.transfer()) transfer->hash_for_replay(policy);
    if (policy.admits(0, false)) {
      if (std::optional<Step> step = command.take_step()) policy.record(std::move(*step));
    }
  } catch (const std::bad_alloc&) {
    policy.start_over(nullptr);  // A journal with a gap would replay to a wrong state.
  }
  for (const Ref<Memory>& memory : command.desc_.writes) memory->note_written(command.desc_.written_range());
  if (command.desc_.on_complete) command.desc_.on_complete();
}

void Scheduler::conclude(Command& command) {
  const Ref<Command> keep(&command);
  Queue& queue = command.queue();
  if (command.started_at_ != report::TraceClock::time_point()) command.trace();
  if (command.result_ == CL_COMPLETE && !command.refused_) record(command);
  if (command.failed_late_ && queue.unreported_ == CL_SUCCESS) queue.unreported_ = command.result_;
  if (command.pending_read_) pending_reads_.erase(*command.pending_read_);
  if (pending_reads_.empty()) longest_pending_read_ = 0;
  if (command.stage_ != Command::Stage::kHeld) {
    --started_;
    count_launch(command, -1);
  }
  for (const wire::Ticket ticket : command.failed_tickets_)
    compartment_.link_if_live()->post(wire::ForgetFailure{ticket});
  if (command.attended_) --attended_;
  if (command.desc_.on_complete) --host_actions_;
  if (--unfinished_ == 0) seeing_through_ = false;
  if (queue.barrier_ == &command) queue.barrier_ = nullptr;
  queue.unfinished_.erase(command.listing_);
  if (queue.unfinished_.empty()) busy_queues_.erase(queue.id());

  command.set_status(command.result_);
  release_dependents(command, command.stage_ == Command::Stage::kSent);
  if (!command.refused_) command.desc_ = {};  // A refused order goes back to its caller.
  wake_starved();
}

void Scheduler::release_dependents(Event& event, bool was_sent) {
  const auto tell = [&](Command* dependent) {
    --dependent->unfinished_before_;
    if (!was_sent) --dependent->unsent_before_;
    if (event.status() != CL_COMPLETE && dependent->result_ == CL_COMPLETE) {
      dependent->result_ = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    if (dependent->stage_ == Command::Stage::kHeld || dependent->unfinished_before_ == 0)
      consider(*dependent);
  };
  if (Command* command = event.as_command(); command != nullptr && command->next_ != nullptr) {
    command->next_->previous_ = nullptr;
    tell(std::exchange(command->next_, nullptr));
  }
  for (Command* waiter : std::exchange(event.waiters_, {})) tell(waiter);
}

void Scheduler::count_launch(const Command& command, int change) {
  if (!command.desc_.kernel) return;
  const bool had_any = std::exchange(launches_started_, launches_started_ + change) != 0;
  if (Link* link = compartment_.link_if_live(); link != nullptr && had_any != (launches_started_ != 0))
    link->tenant().has_launches.store(!had_any, std::memory_order_release);
}

std::vector<wire::Ticket> Scheduler::runnable() const {
  std::vector<wire::Ticket> tickets;
  for (const auto& [id, queue] : busy_queues_) {
    for (const auto& [ticket, command] : queue->in_flight_) {
      if (command != nullptr && command->unfinished_before_ == 0) tickets.push_back(ticket);
      if (queue->is_in_order()) break;
    }
  }
  return tickets;
}

const Command* Scheduler::command_with(wire::Ticket ticket) const {
  for (const auto& [id, queue] : busy_queues_) {
    const auto found = std::ranges::find(queue->in_flight_, ticket, &Queue::Submission::ticket);
    if (found != queue->in_flight_.end()) return found->command;
  }
  return nullptr;
}

std::vector<Command*> Scheduler::unfinished() const {
  std::vector<Command*> commands;
  for (const auto& [id, queue] : busy_queues_) {
    for (const Ref<Command>& command : queue->unfinished_) commands.push_back(command.get());
  }
  std::sort(commands.begin(), commands.end(), [](auto* one, auto* other) { return one->id() < other->id(); });
  return commands;
}

std::vector<Command*> Scheduler::in_flight() const {
  std::vector<Command*> commands = unfinished();
  std::erase_if(commands, [](const Command* command) { return command->stage_ == Command::Stage::kHeld; });
  std::sort(commands.begin(), commands.end(),
            [](auto* one, auto* other) { return one->first_ticket_ < other->first_ticket_; });
  return commands;
}

void Scheduler::rewind() {
  ready_.clear();
  heavy_.clear();
  starved_.clear();
  paused_commands_.clear();
  judged_.clear();
  finishable_.clear();
  paused_ = false;
  started_ = launches_started_ = 0;
  for (const auto& [id, queue] : busy_queues_) queue->in_flight_.clear();
  for (Command* command : unfinished()) {
    command->start_over();
    attend_to(*command);
    consider(*command);
  }
}

void Scheduler::fail_from(const Command& first, cl_int status) {
  for (Command* command : unfinished()) {
    const bool earlier =
        command->stage_ != Command::Stage::kHeld && command->first_ticket_ < first.first_ticket_;
    if (earlier || command->queue().handle() == nullptr) continue;
    command->result_ = status;
    command->queue().unreported_ = status;
  }
  unreported_ = status;
}

void Scheduler::fail_all(cl_int status) {
  for (Command* command : unfinished()) command->result_ = status;
  rewind();
  for (Event* event : std::exchange(user_events_, {})) {
    event->set_status(status);
    release_dependents(*event, false);
  }
  advance(Effort::kAny);
}

}  // namespace bulkhead::model
