#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "client/model/binding/event_loop.h"
#include "client/model/objects/compartment.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/model/scheduling/command_state.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/host_hazards.h"
#include "client/model/scheduling/in_place.h"
#include "client/model/scheduling/recorder.h"
#include "client/model/scheduling/run_queue.h"
#include "client/model/scheduling/verifier.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/output.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {

// Moves each command through its states: it sends the command to the worker, and finishes it when the worker
// reports its end.
//
// A command is sent only after everything that it waits for has been sent. So the worker can run whatever it
// has to the end, with no help from the program. Commands finish in an order that respects every dependency,
// so a replay can run them in that order.
class Dispatcher {
 public:
  // `verifier` may be null.
  Dispatcher(Compartment& compartment, EventLoop& loop, Recorder& recorder, Verifier* verifier);

  CommandGraph& graph() { return graph_; }
  const CommandGraph& graph() const { return graph_; }
  const HostHazards& host_hazards() const { return host_hazards_; }
  InPlace& in_place() { return in_place_; }
  const InPlace& in_place() const { return in_place_; }

  // Takes a new command. If `result` is not CL_COMPLETE, the command fails with that status and never runs.
  void add(Command& command, Command::Validation validation, cl_int result);
  void set_user_event(Event& event, cl_int status);

  // Takes in the worker's replies and completions.
  void take_in(supervisor::Connection& connection);
  // Sends, copies and finishes all that it can without waiting.
  void advance(Effort effort);
  bool can_advance(Effort effort) const { return run_queue_.has_work(effort) || can_settle(); }

  // While paused, no command starts, so the context becomes *quiet*: it has nothing in flight.
  void pause(bool paused);
  // Whether so many commands have been enqueued during this pause that the program should wait until it ends.
  bool holds_too_many() const { return added_while_paused_ > kMostAddedWhilePaused; }
  bool is_quiet() const { return started_ == 0; }
  // When the context last went from quiet to busy.
  os::Clock::time_point busy_since() const { return busy_since_; }
  void report_signals() { in_place_.report_signals(wants_quiet_); }

  // Returns whether the program's memory still lacks results that finished commands wrote in place. If it
  // does, new commands are held back until those results are pulled, and then times_settled() rises.
  bool ask_to_settle();
  std::uint64_t times_settled() const { return times_settled_; }

  // Makes sure that the command finishes promptly, even if the program never calls OpenCL again.
  void finish_in_background(Command& command);
  // The same for all commands, until none is left.
  void finish_all_in_background() { all_are_urgent_ = !graph_.empty(); }
  // The program has flushed a queue, and may now poll its own memory for results.
  void note_flush();
  // How soon to check whether flushed reads have ended. Most programs wait for their reads, so the service
  // thread is not woken at once.
  os::Timeout interval_for_flushed_reads() const;
  bool needs_service_thread() const { return urgent_ != 0 || all_are_urgent_ || run_queue_.has_paused(); }

  // Takes all unfinished commands back to kHeld, so that they start again on another worker.
  void rewind();
  // Fails `first` and the program's other commands that did not start before it. With null, it fails all
  // commands, Bulkhead's own too. Call rewind() next.
  void fail_from(const Command* first, cl_int status);

  // The one function that changes a command's state. An illegal change loses the context, and returns false.
  bool move(Command& command, CommandState to) {
    const bool may = is_legal(command.state_, to);
    may ? void(command.state_ = to) : refuse_move(command, to);
    return may;
  }

 private:
  static constexpr std::size_t kMostAddedWhilePaused = 4096;

  [[gnu::cold]] void refuse_move(const Command& command, CommandState to);
  void abandon(const std::string& why);
  bool can_settle() const {
    return is_quiet() ? wants_quiet_ || in_place_.has_stale()
                      : wants_quiet_ && !withholds_results() && in_place_.can_pull_beside_others();
  }
  bool withholds_results() const { return verifier_ != nullptr && verifier_->withholds_results(); }
  void settle();
  bool prepare_for_verifier(const Command& command);
  bool prepare_in_place(Command& command);
  template <typename Work>
  bool or_fail_connection(const Work& work);
  void pull();
  void note_if_settled();
  void schedule(Command& command);
  void step(Command& command, Effort effort);
  void start(Command& command, supervisor::Connection& connection);
  void step_operation(Command& command, supervisor::Connection& connection);
  void step_transfer(Command& command, supervisor::Connection& connection, Effort effort);
  void submit(Command& command, supervisor::Connection& connection, wire::Operation& operation, bool is_last);
  void mark_sent(Command& command);

  void take_validations(supervisor::Connection& connection);
  void take(const wire::Completed& completed, supervisor::Connection& connection);
  void hold_for_output(Command& command, const supervisor::PrintMark& mark);
  void submission_ended(Command& command, const wire::Completed& completed, bool is_subject);
  static void fail_late(Command& command, cl_int status);
  void finish(Command& command);
  void record(Command& command);
  void release_dependents(Event& event, bool was_sent);
  void count_started(const Command& command, int change);

  Compartment& compartment_;
  EventLoop& loop_;
  Recorder& recorder_;
  Verifier* const verifier_;
  const bool observes_all_;  // The watchdog needs to hear of every command's end.
  CommandGraph graph_;
  HostHazards host_hazards_;
  InPlace in_place_{compartment_, recorder_, graph_, host_hazards_};
  RunQueue run_queue_;
  std::vector<Command*> validating_;
  // Launches that have run, but whose output stdout has not taken yet. As on the bare driver, they end only
  // once it has.
  std::deque<std::pair<Command*, supervisor::PrintMark>> printing_;
  int started_ = 0;
  int launches_started_ = 0;
  os::Clock::time_point busy_since_;
  std::size_t urgent_ = 0;
  bool all_are_urgent_ = false;
  std::optional<os::Clock::time_point> reads_flushed_at_;
  bool paused_ = false;
  bool wants_quiet_ = false;  // InPlace or the Verifier needs a quiet context, so no command may start.
  bool is_unsettled_ = false;
  std::uint64_t times_settled_ = 0;
  std::size_t added_while_paused_ = 0;
};

}  // namespace bulkhead::model
