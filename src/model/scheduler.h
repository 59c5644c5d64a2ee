#pragma once

#include <deque>
#include <map>
#include <set>
#include <string_view>
#include <unordered_set>

#include "model/free_list.h"
#include "model/ref.h"
#include "supervisor/link.h"

namespace bulkhead::model {

class Command;
class Compartment;
class Event;
class Queue;
class Transfer;
struct CommandDesc;

// How much a thread may take on: a call that should return at once leaves large copies to others.
enum class Effort : std::uint8_t { kLight, kAny };

// Decides when each command goes to the worker, and finishes it when it comes back.
//
// A command is sent only once all that it waits for has been, so whatever the worker has can run to its end
// with no help from the program. Commands finish in an order that respects every dependency, which makes the
// order of finishing a valid order for replay. scheduler.cpp takes orders and waits; dispatch.cpp does the
// rest.
class Scheduler {
 public:
  explicit Scheduler(Compartment& compartment);
  ~Scheduler();

  // For entry points. These may wait, and throw Error.
  Ref<Command> enqueue(Queue& queue, CommandDesc&& desc);
  void finish(Queue& queue);
  void wait_for(const std::vector<Ref<Event>>& events);
  Ref<Event> new_user_event();
  void set_user_event(Event& event, cl_int status);

  // For objects.
  FreeList& command_memory() { return command_memory_; }
  void forget_user_event(Event& event) { user_events_.erase(&event); }
  // Has the command finished promptly even if the program never calls again.
  void attend_to(Command& command);
  // The same for all commands, until none is left.
  void see_through() { seeing_through_ = unfinished_ != 0; }

  // For the compartment.
  void take_in(supervisor::Link& link);
  void advance(Effort effort);
  bool has_ready(Effort effort) const {
    return !ready_.empty() || !finishable_.empty() || (effort == Effort::kAny && !heavy_.empty());
  }
  // Keeps commands from starting, so that the context becomes quiet.
  void pause(bool paused);
  bool is_quiet() const { return started_ == 0; }
  bool has_unfinished() const { return unfinished_ != 0; }
  bool needs_attendant() const { return attended_ != 0 || seeing_through_ || !paused_commands_.empty(); }
  // The submissions that the device is free to run now, and the command behind one.
  std::vector<wire::Ticket> runnable() const;
  const Command* command_with(wire::Ticket ticket) const;
  std::vector<Command*> unfinished() const;
  // Whether it is sure to end with no help from the program.
  bool ends_unaided(const Command& command) const;

  // For recovery.
  // The commands that have started and not finished, in the order that they did.
  std::vector<Command*> in_flight() const;
  // Takes them all back, to start again on another worker.
  void rewind();
  // Fails `first` and every command that did not start before it, and those to come until a wait has
  // returned the error. Call rewind() next.
  void fail_from(const Command& first, cl_int status);
  void fail_all(cl_int status);

 private:
  Ref<Command> admit(Queue& queue, CommandDesc&& desc);
  void add_dependencies(Command& command);
  void note_host_memory(Command& command);
  bool waits_for_host_memory(const Transfer& transfer) const;
  void take_source(Command& command);
  bool overlaps_pending_read(std::string_view range) const;
  cl_int dry_run(const Queue& queue, const CommandDesc& desc);
  void remember_shape(std::uint64_t shape);
  cl_int take_unreported(Queue& queue);

  void consider(Command& command);
  void step(Command& command, Effort effort);
  void step_transfer(Command& command, supervisor::Link& link, Effort effort);
  void submit(Command& command, supervisor::Link& link, wire::Operation& operation, bool is_last);
  void mark_sent(Command& command);
  void take_verdicts(supervisor::Link& link);
  void take(const wire::Completed& completed, supervisor::Link& link);
  void submission_ended(Command& command, const wire::Completed& completed, bool is_subject);
  void fail_late(Command& command, cl_int status);
  void conclude(Command& command);
  void record(Command& command);
  void release_dependents(Event& event, bool was_sent);
  void wake_starved();
  void count_launch(const Command& command, int change);

  Compartment& compartment_;
  FreeList command_memory_;
  std::map<wire::Id, Queue*> busy_queues_;
  std::set<Event*> user_events_;  // Those not yet set.
  std::unordered_set<std::uint64_t> known_shapes_;

  std::deque<Command*> ready_;
  std::deque<Command*> heavy_;  // Ready, but for a large copy.
  std::vector<Command*> starved_;
  std::vector<Command*> paused_commands_;
  std::vector<Command*> judged_;
  std::deque<Command*> finishable_;

  // The host memory that unfinished reads will write, as first address and size.
  std::multimap<const char*, std::size_t> pending_reads_;
  std::size_t longest_pending_read_ = 0;
  std::size_t host_actions_ = 0;  // Unfinished commands that end by writing host memory unknown to us.

  std::size_t unfinished_ = 0;
  std::size_t started_ = 0;
  int launches_started_ = 0;
  std::size_t attended_ = 0;
  unsigned enqueued_ = 0;
  bool seeing_through_ = false;
  bool paused_ = false;
  cl_int unreported_ = CL_SUCCESS;  // For the whole context, after a skipped launch.
};

}  // namespace bulkhead::model
