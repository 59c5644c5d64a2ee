#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/state/fields.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/requests.h"
#include "worker/checks/guards.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/issue.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {

// Issues commands and tells the client when they end, without blocking in the driver.
//
// Events cost time, so on an in-order queue only the commands that the client observes, and the last of each
// batch, are followed. CPU drivers call back promptly and are asked to; GPU drivers do not, and are polled.
class Tracker {
 public:
  Tracker(RealContext& context, Objects& objects, NoticeSender& notices);
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  ~Tracker();

  // Returns the driver's status. See wire::Enqueue for what follows a refusal.
  cl_int enqueue(const wire::Enqueue& request, bool validates);

  // Starts all that has been enqueued.
  void flush();
  // The same for one queue, if that is the id of one.
  void flush(state::Id queue);
  void note_wait(const wire::Awaited& wait);
  // Reports what has ended, and says whether anything had.
  bool poll();

  void forget_failure(wire::Ticket ticket) { failures_.erase(ticket); }
  // For a context without guard zones, one of whose kernels has been given checks.
  void begin_checks();
  // Forgets that, and all failures.
  void reset();

  bool is_idle() const { return unflushed_.empty() && watched_.empty(); }
  bool needs_polling() const {
    return ((!calls_back_ || (guards_ && guards_->is_busy())) && !watched_.empty()) ||
           objects_.spares().is_wiping();
  }
  // Whether the device has work. Any thread may ask.
  bool is_busy() const;

 private:
  struct Watch;
  class CompletionOrder;

  // A queue's commands since its last flush.
  struct Batch {
    wire::Ticket unwatched = wire::Ticket::kNone;  // The last command, if nothing follows it yet.
    Real<cl_event> event;                          // That command's, if events are cheap.
    bool started = false;
  };

  cl_int status_of_dependencies(const wire::Enqueue& request) const;
  void gather_waits(const wire::Enqueue& request);
  void start(cl_command_queue queue);
  void seal(state::Id queue, Batch& batch);
  void flush(state::Id queue, Batch& batch);
  void finish_in_driver(state::Id queue, wire::Ticket last);
  void fail(const wire::Enqueue& request, cl_int status);
  void watch(std::shared_ptr<Watch> entry);
  cl_int look_for_hang(Watch& entry, cl_int polled);
  bool has_ended(Watch& entry);

  RealContext& context_;
  Objects& objects_;
  NoticeSender& notices_;
  const bool calls_back_;
  std::shared_ptr<CompletionOrder> completions_;
  std::unique_ptr<Guards> guards_;  // Only with checks of either kind.
  std::map<state::Id, Batch> unflushed_;
  std::map<state::Id, std::map<wire::Ticket, std::shared_ptr<Watch>>> watched_;
  std::unordered_map<wire::Ticket, cl_int> failures_;
  std::vector<cl_event> waits_;
};

}  // namespace bulkhead::worker
