#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>
#include "base/os/clock.h"
#include "base/report/host_stack.h"
#include "base/report/totals.h"
#include "base/report/trace.h"
#include "base/state/byte_ranges.h"
#include "client/model/base/ref.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/kernel.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/queue.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/command_state.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/transfer.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// Describes a command that an entry point wants to enqueue: what it does, what it uses and what it waits for.
struct CommandDesc {
  cl_command_type type = CL_COMMAND_MARKER;
  wire::Operation operation;           // Unused if there is a transfer.
  std::unique_ptr<Transfer> transfer;  // Set for a command that moves bytes to or from the host.
  std::vector<Ref<Memory>> writes;     // Every memory object that the command may change.
  std::vector<Ref<Memory>> reads;
  std::vector<Ref<Object>> others;  // Other objects that must live until the command ends.
  Ref<KernelEntry> kernel;
  std::vector<Ref<Event>> waits;
  // The Observer may set these five.
  const char* call = "";  // The OpenCL function that enqueued the command.
  report::HostStack stack;
  std::optional<wire::HostRead> host_read;  // The bytes of a buffer that the program will get to see.
  std::size_t number = 0;                   // Of a launch among its kernel's, under --capture or --verify.
  bool is_announced = false;                // The observer hears when the driver accepts the launch.

  // A hash of everything that the command's validity depends on. The driver validates the first command of
  // each shape while the caller waits, and later ones are sent without waiting. Empty if the command is
  // certain to be valid.
  std::optional<std::uint64_t> shape;

  bool blocking = false;
  bool observed = false;  // The program has asked for the command's event.
  std::function<void()> on_complete;

  static CommandDesc of(BoundLaunch&& launch);

  // The bytes that the command writes, if they are one contiguous range of one buffer.
  std::optional<state::ByteRange> written_range() const;

  // Whether the command may write `memory`, which is one of `writes`. False if Clang has found that the
  // kernel only reads it.
  bool may_write(const Memory& memory) const;
  bool may_print() const;
  // Of a launch, for --summary and --trace.
  report::LaunchKind launch_kind() const;

  template <typename Visitor>
  void for_each_memory(const Visitor& visit) const {
    for (const Ref<Memory>& memory : writes) visit(*memory);
    for (const Ref<Memory>& memory : reads) visit(*memory);
  }
};

// Unfinished commands, by the first address of each piece of host memory that they use.
using HostUsers = std::multimap<const char*, Command*>;

// Tracks one queue's unfinished commands, and the submissions that the worker has for them.
struct QueueCommands {
  // One Enqueue request that the worker has. A transfer in parts has several.
  struct Submission {
    wire::Ticket ticket;
    Command* command;  // Null once it has completed out of order.
  };

  Queue& queue;
  std::list<Ref<Command>> unfinished;  // In the order of enqueueing.
  std::deque<Submission> in_flight;
  Command* barrier = nullptr;        // On an out-of-order queue, the latest unfinished barrier.
  cl_int unreported = CL_SUCCESS;    // An error that the next wait must return.
  os::Clock::time_point busy_since;  // When a submission last ended, or else when the first was sent.
};

// One enqueued command, from its clEnqueue* call until its event is released. It reaches the worker as one or
// more *submissions*, each an Enqueue request with a ticket of its own.
class Command : public Event {
 public:
  // The driver's answer to whether it accepts the command.
  enum class Validation : std::uint8_t { kNotAsked, kPending, kAccepted, kRefused };

  Command(Scheduler& scheduler, QueueCommands& siblings, CommandDesc&& desc)
      : Event(siblings.queue.compartment(), scheduler, desc.type),
        queue_(&siblings.queue),
        siblings_(siblings),
        desc_(std::move(desc)) {}

  Queue& queue() const { return *queue_; }
  const CommandDesc& desc() const { return desc_; }
  // Null for a refused command, which runs as a marker.
  Transfer* transfer() const { return is_refused() ? nullptr : desc_.transfer.get(); }

  CommandState state() const { return state_; }
  bool has_started() const { return attempt_.first_ticket != wire::Ticket::kNone; }
  bool is_sent() const { return state_ == CommandState::kSent || state_ == CommandState::kDone; }
  // Tickets rise, so a command that started earlier has a lower one.
  wire::Ticket first_ticket() const { return attempt_.first_ticket; }

  // That of its latest submission.
  wire::Ticket last_ticket() const { return attempt_.last_ticket; }

  Validation validation() const { return validation_; }
  bool is_refused() const { return validation_ == Validation::kRefused; }
  cl_int refusal() const { return refusal_; }
  // Gives a refused command's description back, for another try.
  CommandDesc take_back_desc();

  const std::optional<wire::Profile>& profile() const { return attempt_.profile; }
  // The command as a step that can be replayed. Empty if there is nothing to replay, as for a marker.
  std::optional<Step> as_step() const;

 private:
  friend class CommandGraph;
  friend class Dispatcher;
  friend class HostHazards;
  friend class RunQueue;

  // The command's place in the CommandGraph.
  struct Dependencies {
    std::list<Ref<Command>>::iterator listing;
    Command* previous = nullptr;  // Unfinished neighbours on an in-order queue.
    Command* next = nullptr;
    std::uint32_t unsent = 0;  // These two count the commands and user events that it waits for.
    std::uint32_t unfinished = 0;
    bool is_fence = false;  // A marker or barrier that waits for all earlier commands of its queue.
  };
  // What HostHazards knows of the command's use of host memory.
  struct HostAccess {
    std::optional<std::multimap<const char*, std::size_t>::iterator> pending_read;
    std::optional<HostUsers::iterator> as_transfer;
    std::vector<HostUsers::iterator> of_host_pointers;
    bool must_wait = false;  // It touches host memory that an earlier command is yet to write.
  };
  // The state of the command's run on one worker. A recovery resets it.
  struct Attempt {
    wire::Ticket first_ticket = wire::Ticket::kNone;
    wire::Ticket last_ticket = wire::Ticket::kNone;
    std::uint32_t submissions_out = 0;
    bool writes_in_place = false;
    std::vector<wire::Ticket> failed_tickets;  // The worker remembers these until it gets ForgetFailure.
    wire::CallId validation_call = wire::CallId::kNone;
    std::optional<wire::Profile> profile;
    std::optional<wire::TakeChecksums> checksums;  // Until they have been asked for.
  };

  std::optional<Step> take_step();
  void trace() const;

  Ref<Queue> queue_;
  QueueCommands& siblings_;
  CommandDesc desc_;
  CommandState state_ = CommandState::kHeld;
  Validation validation_ = Validation::kNotAsked;
  cl_int refusal_ = CL_SUCCESS;
  cl_int result_ = CL_COMPLETE;  // If this is an error before the command starts, it never runs.
  Dependencies dependencies_;
  HostAccess host_access_;
  Attempt attempt_;
  bool is_queued_ = false;    // The RunQueue has it, or Dispatcher::step() does.
  bool is_urgent_ = false;    // It must finish even if the program never calls again.
  bool failed_late_ = false;  // It failed after its call had returned, so the next wait reports that.
  report::TraceClock::time_point started_at_;  // Only under --trace or --summary.
};

}  // namespace bulkhead::model
