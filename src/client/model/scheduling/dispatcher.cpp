#include "client/model/scheduling/dispatcher.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/os/invariant.h"
#include "base/report/trace.h"
#include "client/model/base/ref.h"
#include "client/model/binding/event_loop.h"
#include "client/model/binding/watchdog.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_state.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/recorder.h"
#include "client/model/scheduling/run_queue.h"
#include "client/model/scheduling/verifier.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

// Smaller copies are done without letting go of the lock.
constexpr std::size_t kLargeCopyBytes = std::size_t{64} << 10;

}  // namespace

Dispatcher::Dispatcher(Compartment& compartment, EventLoop& loop, Recorder& recorder, Verifier* verifier)
    : compartment_(compartment),
      loop_(loop),
      recorder_(recorder),
      verifier_(verifier),
      observes_all_(Watchdog().interval().has_value()) {}

void Dispatcher::refuse_move(const Command& command, CommandState to) {
  const std::string what =
      std::string("a command that was ") + name_of(command.state_) + " cannot become " + name_of(to);
  os::invariant_broken(what);
  abandon(what);
}

// Fails the connection because the commands' bookkeeping is inconsistent. The next pump loses the context.
void Dispatcher::abandon(const std::string& why) {
  if (supervisor::Connection* connection = compartment_.binding().connection())
    connection->fail({supervisor::cause::kAbandoned, 0, why});
}

void Dispatcher::add(Command& command, Command::Validation validation, cl_int result) {
  graph_.add(command);
  command.validation_ = validation;
  if (paused_) ++added_while_paused_;
  try {
    host_hazards_.add(command);
    if (!CommandGraph::add_dependencies(command))
      command.result_ = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (result != CL_COMPLETE) command.result_ = result;
    schedule(command);
  } catch (const std::bad_alloc& error) {
    abandon(error.what());
  }
}

// Puts the command in the run queue, if there is now something to do for it.
void Dispatcher::schedule(Command& command) {
  using enum CommandState;
  if (RunQueue::holds(command) || command.state_ == kValidating) return;
  const Command::Dependencies& before = command.dependencies_;
  const bool has_run =
      command.state_ == kSent && (command.transfer() == nullptr || command.transfer()->is_done());
  if (has_run || command.result_ != CL_COMPLETE) {
    if (command.attempt_.submissions_out != 0 || before.unfinished != 0) return;
    if (move(command, command.state_ == kSent ? kDone : kAborted)) run_queue_.add_finishable(command);
    return;
  }
  if (command.state_ == kHeld) {
    if ((command.host_access_.must_wait ? before.unfinished : before.unsent) != 0) return;
    move(command, kReady);
  }
  run_queue_.add_runnable(command);
}

void Dispatcher::advance(Effort effort) {
  while (can_advance(effort)) {
    if (Command* command = run_queue_.take_finishable()) {
      finish(*command);
    } else if (const supervisor::Connection* live = compartment_.binding().connection();
               live == nullptr || live->fault()) {
      return;
    } else if (run_queue_.has_work(effort)) {
      step(*run_queue_.take_runnable(), effort);
    } else {
      settle();
    }
  }
}

// Runs `work`, which waits for the worker, and returns its result, or false if it throws. An error in the
// client fails the connection too, because it may leave a mirror half updated.
template <typename Work>
bool Dispatcher::or_fail_connection(const Work& work) {
  try {
    return work();
  } catch (const supervisor::WorkerFailed&) {  // NOLINT(bugprone-empty-catch): the connection has the fault.
  } catch (const std::exception& error) {
    abandon(error.what());
  }
  return false;
}

void Dispatcher::pull() {
  if (in_place_.has_stale()) {
    if (withholds_results()) verifier_->settle();
    in_place_.pull(is_quiet());
  }
  note_if_settled();
}

void Dispatcher::note_if_settled() {
  if (!is_unsettled_ || in_place_.owes_results() || compartment_.is_lost()) return;
  is_unsettled_ = false;
  ++times_settled_;
  loop_.announce();
}

// Pulls results into the program's memory, and resumes the commands that were held back. A command that still
// cannot start sets wants_quiet_ again.
void Dispatcher::settle() {
  const bool may_resume = or_fail_connection([this] {
    pull();
    return is_quiet() || !is_unsettled_;
  });
  if (!may_resume) return;
  wants_quiet_ = false;
  run_queue_.resume();
}

bool Dispatcher::ask_to_settle() {
  note_if_settled();
  wants_quiet_ |= is_unsettled_;
  return is_unsettled_;
}

// False if the command must wait for the others to end.
bool Dispatcher::prepare_for_verifier(const Command& command) {
  if (verifier_ == nullptr || !verifier_->needs_quiet(command)) return true;
  wants_quiet_ = !is_quiet() || !or_fail_connection([&] {
    verifier_->prepare_for(command);
    return true;
  });
  return !wants_quiet_;
}

// Pushes the host memory that the command uses to the device. False if that must wait for other commands to
// end.
bool Dispatcher::prepare_in_place(Command& command) {
  if (!in_place_.is_on()) return true;
  const bool is_ready = in_place_.is_empty() || or_fail_connection([&] {
                          if (!is_quiet())
                            return !withholds_results() && in_place_.prepare_beside_others(command);
                          pull();
                          in_place_.prepare(command);
                          return true;
                        });
  if (is_ready) command.attempt_.writes_in_place = in_place_.note_start(command);
  wants_quiet_ = !is_ready;
  return is_ready;
}

void Dispatcher::pause(bool paused) {
  if (!std::exchange(paused_, paused) || paused) return;
  added_while_paused_ = 0;
  run_queue_.resume();
  loop_.announce();
}

void Dispatcher::finish_in_background(Command& command) {
  if (!command.is_finished() && !std::exchange(command.is_urgent_, true)) ++urgent_;
}

void Dispatcher::note_flush() {
  loop_.hurry_worker();
  if (in_place_.has_stale()) finish_all_in_background();
  if (host_hazards_.has_pending_reads()) reads_flushed_at_ = os::Clock::now();
}

os::Timeout Dispatcher::interval_for_flushed_reads() const {
  constexpr os::Clock::duration kShortest = std::chrono::milliseconds(2);
  constexpr int kWaitedPerInterval = 8;
  if (!reads_flushed_at_) return std::nullopt;
  return std::max(kShortest, (os::Clock::now() - *reads_flushed_at_) / kWaitedPerInterval);
}

void Dispatcher::step(Command& command, Effort effort) {
  supervisor::Connection& connection = *compartment_.binding().connection();
  try {
    if (command.result_ == CL_COMPLETE) {
      if (command.state_ == CommandState::kReady) {
        if (paused_ || wants_quiet_ || !prepare_for_verifier(command) || !prepare_in_place(command))
          return run_queue_.wait_for_resume(command);
        start(command, connection);
      }
      if (command.transfer() != nullptr) return step_transfer(command, connection, effort);
      step_operation(command, connection);
    }
  } catch (const supervisor::WorkerFailed&) {
    return RunQueue::release(command);  // The fault's handler restarts or fails it, with the others.
  } catch (const std::exception&) {
    fail_late(command, CL_OUT_OF_HOST_MEMORY);
  }
  RunQueue::release(command);
  schedule(command);
}

void Dispatcher::start(Command& command, supervisor::Connection& connection) {
  move(command, CommandState::kSending);
  command.attempt_.first_ticket = connection.new_ticket();
  if (is_quiet()) busy_since_ = os::Clock::now();
  count_started(command, 1);
  if (report::is_timing_commands()) command.started_at_ = report::TraceClock::now();
  if (verifier_ != nullptr) command.attempt_.checksums = verifier_->starting(command);
  if (Transfer* transfer = command.transfer()) transfer->start(compartment_.profile(), recorder_, connection);
}

void Dispatcher::count_started(const Command& command, int change) {
  started_ += change;
  if (!command.desc_.kernel) return;
  const bool had_any = std::exchange(launches_started_, launches_started_ + change) != 0;
  supervisor::Connection* connection = compartment_.binding().connection();
  if (connection != nullptr && had_any != (launches_started_ != 0))
    connection->tenant().has_launches.store(!had_any, std::memory_order_release);
}

void Dispatcher::step_operation(Command& command, supervisor::Connection& connection) {
  Command::Attempt& attempt = command.attempt_;
  wire::Operation other;
  if (command.state_ == CommandState::kSending && attempt.last_ticket == wire::Ticket::kNone)
    submit(command, connection, command.is_refused() ? other : command.desc_.operation, !attempt.checksums);
  if (command.state_ != CommandState::kSending) return;
  if (!command.is_refused()) other = std::move(attempt.checksums.value());
  attempt.checksums.reset();
  submit(command, connection, other, true);
}

void Dispatcher::step_transfer(Command& command, supervisor::Connection& connection, Effort effort) {
  using enum Transfer::Action::Kind;
  Transfer& transfer = *command.transfer();
  while (command.result_ == CL_COMPLETE && command.state_ != CommandState::kValidating &&
         !connection.fault()) {
    Transfer::Action action = transfer.next(connection);
    if (action.kind == kSend) {
      submit(command, connection, action.operation, action.is_last);
    } else if (action.kind == kCopy) {
      if (effort == Effort::kLight && transfer.is_heavy()) return run_queue_.wait_for_effort(command);
      if (action.bytes < kLargeCopyBytes) {
        transfer.copy();
      } else {
        const report::Span span("bulkhead", "host copy", action.bytes);
        loop_.unlocked([&] { transfer.copy(); });
      }
      transfer.copied();
    } else if (action.kind == kMarkSent) {
      mark_sent(command);
    } else if (action.kind == kWaitForStaging) {
      return run_queue_.wait_for_staging(command);
    } else {
      break;
    }
  }
  RunQueue::release(command);
  if (transfer.is_done() || command.result_ != CL_COMPLETE) schedule(command);
  if (transfer.is_heavy()) run_queue_.staging_freed();
}

void Dispatcher::submit(Command& command, supervisor::Connection& connection, wire::Operation& operation,
                        bool is_last) {
  const Queue& queue = command.queue();
  Command::Attempt& attempt = command.attempt_;
  const bool is_first = attempt.last_ticket == wire::Ticket::kNone;
  wire::Request request = wire::Enqueue{.ticket = connection.new_ticket(), .queue = queue.id()};
  auto& message = std::get<wire::Enqueue>(request);

  if (!is_first) {
    message.after = attempt.last_ticket;
    if (!queue.is_in_order()) message.waits.push_back(attempt.last_ticket);
  } else if (const Command* previous = command.dependencies_.previous) {
    message.after = previous->attempt_.last_ticket;
  }
  for (const Ref<Event>& event : command.desc_.waits) {
    const Command* before = is_first && !event->is_finished() ? event->as_command() : nullptr;
    if (before != nullptr) message.waits.push_back(before->attempt_.last_ticket);
  }
  const bool is_own_work = is_first || command.desc_.transfer;
  message.profiled = is_own_work && ((command.desc_.observed && queue.has(CL_QUEUE_PROFILING_ENABLE)) ||
                                     report::is_timing_commands());
  message.observed =
      (command.desc_.observed && is_last) || command.desc_.transfer || observes_all_ || message.profiled;

  if (is_first && command.transfer() != nullptr) message.host_read = command.desc_.host_read;
  message.is_announced = is_first && command.desc_.is_announced;

  if (command.siblings_.in_flight.empty()) command.siblings_.busy_since = os::Clock::now();
  command.siblings_.in_flight.push_back({message.ticket, &command});
  ++attempt.submissions_out;
  attempt.last_ticket = message.ticket;

  const bool validates = command.validation_ == Command::Validation::kPending;
  message.operation = std::move(operation);
  if (validates) {
    attempt.validation_call = connection.ask(request);
    validating_.push_back(&command);
    move(command, CommandState::kValidating);
  } else {
    connection.post(request);
  }
  operation = std::move(message.operation);
  if (is_last && !validates) mark_sent(command);
}

void Dispatcher::mark_sent(Command& command) {
  if (!move(command, CommandState::kSent)) return;
  if (command.status() > CL_SUBMITTED) command.set_status(CL_SUBMITTED);
  CommandGraph::for_each_dependent(command, [this](Command& dependent) {
    if (--dependent.dependencies_.unsent == 0) schedule(dependent);
  });
}

void Dispatcher::rewind() {
  run_queue_.clear();
  validating_.clear();
  printing_.clear();
  graph_.forget_submissions();
  paused_ = wants_quiet_ = false;
  added_while_paused_ = 0;
  started_ = launches_started_ = 0;
  for (Command* command : graph_.unfinished()) {
    move(*command, CommandState::kHeld);
    RunQueue::release(*command);
    if (command->desc_.transfer) command->desc_.transfer->stop();
    command->attempt_ = {};
    command->dependencies_.unsent = command->dependencies_.unfinished;
    finish_in_background(*command);
    schedule(*command);
  }
}

void Dispatcher::fail_from(const Command* first, cl_int status) {
  for (Command* command : graph_.unfinished()) {
    if (first != nullptr) {
      const bool is_earlier = command->has_started() && command->first_ticket() < first->first_ticket();
      if (is_earlier || command->queue().handle() == nullptr) continue;
      command->siblings_.unreported = status;
    }
    command->result_ = status;
  }
}

}  // namespace bulkhead::model
