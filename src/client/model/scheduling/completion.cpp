// The half of Dispatcher that takes in the worker's replies and completions, and finishes commands.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <new>
#include <optional>
#include <utility>

#include "base/os/clock.h"
#include "base/report/trace.h"
#include "client/model/base/ref.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_state.h"
#include "client/model/scheduling/dispatcher.h"
#include "client/model/scheduling/event.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/output.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

void Dispatcher::take_in(supervisor::Connection& connection) {
  if (!validating_.empty()) take_validations(connection);
  for (auto& completions = connection.completions(); !completions.empty(); completions.pop_front())
    take(completions.front(), connection);
  for (; !printing_.empty() && (supervisor::is_reached(printing_.front().second) || connection.fault());
       printing_.pop_front()) {
    --printing_.front().first->attempt_.submissions_out;
    schedule(*printing_.front().first);
  }
  // Commands that have ended are finished now, so that after a fault they are in the journal and not among
  // the suspects.
  while (Command* command = run_queue_.take_finishable()) finish(*command);
}

void Dispatcher::take_validations(supervisor::Connection& connection) {
  std::erase_if(validating_, [&](Command* command) {
    const std::optional<wire::Reply> reply = connection.take_reply(command->attempt_.validation_call);
    if (!reply) return false;
    command->refusal_ = reply->status;
    command->validation_ =
        reply->status == CL_SUCCESS ? Command::Validation::kAccepted : Command::Validation::kRefused;
    if (!command->is_refused()) command->desc_.for_each_memory(std::mem_fn(&Memory::note_allocated));
    if (command->transfer() != nullptr ? command->transfer()->is_all_sent() : !command->attempt_.checksums) {
      mark_sent(*command);
    } else {
      move(*command, CommandState::kSending);
    }
    schedule(*command);
    return true;
  });
}

void Dispatcher::take(const wire::Completed& completed, supervisor::Connection& connection) {
  QueueCommands* siblings = graph_.busy_queue(completed.queue);
  if (siblings != nullptr && completed.status <= CL_COMPLETE) {
    auto& in_flight = siblings->in_flight;
    const auto subject =
        std::ranges::lower_bound(in_flight, completed.ticket, {}, &QueueCommands::Submission::ticket);
    if (subject != in_flight.end() && subject->ticket == completed.ticket && subject->command != nullptr) {
      for (auto each = siblings->queue.is_in_order() ? in_flight.begin() : subject; each <= subject; ++each) {
        hold_for_output(*each->command, connection.print_mark());
        submission_ended(*std::exchange(each->command, nullptr), completed, each == subject);
      }
      while (!in_flight.empty() && in_flight.front().command == nullptr) in_flight.pop_front();
      if (!in_flight.empty()) siblings->busy_since = os::Clock::now();
      return;
    }
  }
  connection.fail({supervisor::cause::kCorrupt, 0, "it reported the end of a command that it never had"});
}

void Dispatcher::hold_for_output(Command& command, const supervisor::PrintMark& mark) {
  if (supervisor::is_reached(mark) || !command.desc_.may_print()) return;
  printing_.emplace_back(&command, mark);
  ++command.attempt_.submissions_out;
}

// `is_subject` is true for the submission that the notice names. On an in-order queue the notice also covers
// the earlier submissions, and for those it is false.
void Dispatcher::submission_ended(Command& command, const wire::Completed& completed, bool is_subject) {
  Command::Attempt& attempt = command.attempt_;
  --attempt.submissions_out;
  if (Transfer* transfer = command.transfer()) transfer->submission_ended();
  if (completed.status != CL_COMPLETE) {
    fail_late(command, completed.status);
    if (is_subject) attempt.failed_tickets.push_back(completed.ticket);
  }
  if (is_subject && completed.profile) {
    // Of several submissions, the first tells when the command began and the last when it ended.
    constexpr std::size_t kEnd = CL_PROFILING_COMMAND_END - CL_PROFILING_COMMAND_QUEUED;
    const wire::Profile first = attempt.profile.value_or(*completed.profile);
    attempt.profile = completed.profile;
    std::copy_n(first.times.begin(), kEnd, attempt.profile->times.begin());
    attempt.profile->issued_at = first.issued_at;
  }
  schedule(command);
}

void Dispatcher::fail_late(Command& command, cl_int status) {
  if (command.result_ != CL_COMPLETE) return;
  command.result_ = status;
  command.failed_late_ = true;
}

void Dispatcher::record(Command& command) {
  const CommandDesc& desc = command.desc_;
  Transfer* const transfer = command.transfer();
  try {
    if (transfer != nullptr) transfer->finish_recording(recorder_);
    if (std::optional<Step> step = command.take_step()) recorder_.record(std::move(*step));
  } catch (const std::bad_alloc&) {
    recorder_.start_over(nullptr);  // A journal with a gap would replay to a wrong state.
  }
  if (transfer != nullptr && transfer->description().is_moot) return;
  // Even those that Clang finds only read, since leaving them out of checkpoints gains next to nothing.
  for (const Ref<Memory>& memory : desc.writes) memory->note_written(desc.written_range());
  if (transfer != nullptr && desc.writes.size() == 1)
    desc.writes.front()->root().note_saved(transfer->whole_contents());
  if (desc.on_complete) desc.on_complete();
}

void Dispatcher::finish(Command& command) {
  const Ref<Command> keep(&command);
  const bool was_sent = command.is_sent();
  if (!move(command, CommandState::kFinished)) return;
  if (command.started_at_ != report::TraceClock::time_point()) command.trace();
  const bool has_run = command.result_ == CL_COMPLETE && !command.is_refused();
  if (has_run) record(command);
  if (command.failed_late_ && command.siblings_.unreported == CL_SUCCESS)
    command.siblings_.unreported = command.result_;

  if (command.has_started()) count_started(command, -1);
  if (command.has_started() && verifier_ != nullptr) verifier_->ended(command, has_run);
  in_place_.note_end(command, has_run);
  is_unsettled_ |= command.attempt_.writes_in_place && in_place_.owes_results();
  for (const wire::Ticket ticket : command.attempt_.failed_tickets)
    compartment_.binding().connection()->post(wire::ForgetFailure{ticket});
  if (command.is_urgent_) --urgent_;
  host_hazards_.remove(command);
  if (!host_hazards_.has_pending_reads()) reads_flushed_at_.reset();
  graph_.remove(command);
  if (graph_.empty()) all_are_urgent_ = false;

  command.set_status(command.result_);
  release_dependents(command, was_sent);
  // Releases the objects that the command used, since its event may live on. A refused command keeps its
  // description for the caller to take back, and a command with no other holder is about to be destroyed
  // anyway.
  if (!command.is_refused() && command.has_other_holders()) command.desc_ = {};
  run_queue_.staging_freed();
}

void Dispatcher::set_user_event(Event& event, cl_int status) {
  event.set_status(status);
  release_dependents(event, false);
}

void Dispatcher::release_dependents(Event& event, bool was_sent) {
  CommandGraph::release_dependents(event, [&](Command& dependent) {
    Command::Dependencies& before = dependent.dependencies_;
    --before.unfinished;
    if (!was_sent) --before.unsent;
    if (event.status() != CL_COMPLETE && dependent.result_ == CL_COMPLETE)
      dependent.result_ = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (!dependent.has_started() || before.unfinished == 0) schedule(dependent);
  });
}

}  // namespace bulkhead::model
