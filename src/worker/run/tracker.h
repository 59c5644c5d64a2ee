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

// Gives commands to the driver and tells the client when they end, without blocking in the driver.
//
// Events cost time. So on an in-order queue it watches only the commands that the client observes, and the
// last command of each batch. It asks CPU drivers for callbacks, which come promptly. It polls GPU drivers,
// whose callbacks do not.
class Tracker {
 public:
  Tracker(RealContext& context, Objects& objects, NoticeSender& notices);
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  ~Tracker();

  // Returns the driver's status. See wire::Enqueue for what follows a refusal.
  cl_int enqueue(const wire::Enqueue& request, bool validates);

  // Flushes every queue, so that the device starts all that has been enqueued.
  void flush();
  // Flushes one queue. Does nothing for the id of another kind of object.
  void flush(state::Id queue);
  void note_wait(const wire::Awaited& wait);
  void look_again(const wire::LookAgain& request) {
    if (guards_) guards_->look_again(request);
  }
  // Reports the commands that have ended. True if there were any.
  bool poll();

  void forget_failure(wire::Ticket ticket) { failures_.erase(ticket); }
  // Starts checking in a context that has no guard zones, because one of its kernels has been given checks.
  void begin_checks();
  // Undoes begin_checks() and forgets all failures, for the channel's next user.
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
    wire::Ticket unwatched = wire::Ticket::kNone;  // The last command, unless it is watched already.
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
  std::unique_ptr<Guards> guards_;  // Null unless there are guard zones or checked kernels.
  std::map<state::Id, Batch> unflushed_;
  std::map<state::Id, std::map<wire::Ticket, std::shared_ptr<Watch>>> watched_;
  std::unordered_map<wire::Ticket, cl_int> failures_;
  std::vector<cl_event> waits_;
};

}  // namespace bulkhead::worker
