#pragma once

#include "model/event.h"
#include "model/free_list.h"
#include "model/kernel.h"
#include "model/queue.h"
#include "model/transfer.h"

namespace bulkhead::model {

// What an entry point asks of a queue.
struct CommandDesc {
  cl_command_type type = CL_COMMAND_MARKER;
  wire::Operation operation;           // Unless there is a transfer.
  std::unique_ptr<Transfer> transfer;  // For what moves the host's bytes.
  std::vector<Ref<Memory>> writes;     // All that it may change.
  std::vector<Ref<Memory>> reads;
  std::vector<Ref<Object>> others;  // All else that must live until it ends.
  Ref<KernelEntry> kernel;
  std::vector<Ref<Event>> waits;

  // A hash of all that its validity depends on. The driver judges the first order of each shape while the
  // caller waits, and later ones are sent without waiting. Empty if it is valid for certain.
  std::optional<std::uint64_t> shape;

  bool blocking = false;
  bool observed = false;  // The program gets its event.
  std::function<void()> on_complete;

  // The bytes that it writes, if those are one run of one buffer.
  std::optional<ByteRange> written_range() const;

  template <typename Visitor>
  void for_each_memory(const Visitor& visit) const {
    for (const Ref<Memory>& memory : writes) visit(*memory);
    for (const Ref<Memory>& memory : reads) visit(*memory);
  }
};

class Command : public Event {
 public:
  Command(Queue& queue, CommandDesc&& desc)
      : Event(queue.compartment(), desc.type), queue_(&queue), desc_(std::move(desc)) {}

  static void* operator new(std::size_t size, FreeList& memory) { return memory.take(size); }
  static void operator delete(void* block, FreeList& memory) { memory.give_back(block); }
  static void operator delete(Command* command, std::destroying_delete_t /*tag*/);

  Queue& queue() const { return *queue_; }
  const CommandDesc& desc() const { return desc_; }
  const std::optional<wire::Profile>& profile() const { return profile_; }

  // What it does to the device, or learns from it; nothing for a marker.
  std::optional<Step> as_step() const;

 private:
  friend class Scheduler;

  enum class Stage : std::uint8_t {
    kHeld,     // It waits here for others.
    kStarted,  // Some of its submissions may be with the worker.
    kSent,     // All are, so those that follow it may go too.
  };

  std::optional<Step> take_step();
  void start_over();
  void trace() const;
  Transfer* transfer() const { return refused_ ? nullptr : desc_.transfer.get(); }

  Ref<Queue> queue_;
  CommandDesc desc_;
  std::list<Ref<Command>>::iterator listing_;
  Command* previous_ = nullptr;  // Unfinished neighbours on an in-order queue.
  Command* next_ = nullptr;
  std::optional<std::multimap<const char*, std::size_t>::iterator> pending_read_;

  Stage stage_ = Stage::kHeld;
  std::uint32_t unsent_before_ = 0;
  std::uint32_t unfinished_before_ = 0;
  std::uint32_t submissions_out_ = 0;
  wire::Ticket first_ticket_ = wire::Ticket::kNone;
  wire::Ticket last_ticket_ = wire::Ticket::kNone;
  std::vector<wire::Ticket> failed_tickets_;  // The worker remembers these until it is told not to.
  cl_int result_ = CL_COMPLETE;               // A held command with an error here will never run.

  bool waits_for_ends_ = false;  // It touches host memory that an earlier command is yet to write.
  bool is_fence_ = false;        // It waits for all that its queue held.
  bool listed_ = false;          // It is on one of the scheduler's lists, or being stepped.
  bool moved_all_ = false;
  bool failed_late_ = false;  // The next wait must say so.
  bool attended_ = false;
  bool wants_verdict_ = false;
  bool refused_ = false;  // The driver's verdict was an error, so it is only a marker now.
  wire::CallId verdict_call_ = wire::CallId::kNone;
  cl_int verdict_ = CL_SUCCESS;
  std::optional<wire::Profile> profile_;
  report::TraceClock::time_point started_at_;  // Only under --trace.
};

}  // namespace bulkhead::model
