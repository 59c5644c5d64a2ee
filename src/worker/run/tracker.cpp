#include "worker/run/tracker.h"

#include <atomic>
#include <cstddef>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/toggles.h"
#include "base/state/fields.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/checks/guards.h"
#include "worker/driver/crash_note.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/issue.h"
#include "worker/objects/objects.h"
#include "worker/run/blocking_wait.h"

namespace bulkhead::worker {
namespace {

// On an out-of-order queue, a poll stops after it has found this many unfinished commands, oldest first.
constexpr int kMostUnfinishedPerPoll = 32;

bool delivers_to_host(const wire::Operation& operation) {
  const auto* copy = std::get_if<wire::Copy>(&operation);
  if (copy == nullptr) return std::holds_alternative<wire::Map>(operation);
  return copy->type == CL_COMMAND_READ_BUFFER || copy->type == CL_COMMAND_READ_BUFFER_RECT ||
         copy->type == CL_COMMAND_READ_IMAGE;
}

}  // namespace

// A submission whose end the tracker is waiting for, with its event and the notice to send then.
struct Tracker::Watch {
  // The event is passed as `real` because a driver's callback thread must not read the `event` member.
  std::optional<wire::Profile> profile_from(cl_event real) const {
    if (!profiled_since) return std::nullopt;
    wire::Profile profile{.issued_at = std::chrono::nanoseconds(profiled_since->time_since_epoch()).count()};
    for (cl_uint i = 0; i < wire::Profile::kCount; ++i) {
      profile.statuses.at(i) = api(real).clGetEventProfilingInfo(
          real, CL_PROFILING_COMMAND_QUEUED + i, sizeof(cl_ulong), &profile.times.at(i), nullptr);
    }
    return profile;
  }

  wire::Completed notice;
  Real<cl_event> event;
  bool in_order = true;
  std::optional<os::Clock::time_point> profiled_since;
  PendingChecks checks;
  std::optional<os::Clock::time_point> first_polled;
  BlockingWait wait;
  std::atomic<bool> ended{false};
};

// Sends each completion exactly once, and those of an in-order queue in order. The driver's callback threads
// use it too, and may do so after the tracker has been destroyed.
class Tracker::CompletionOrder {
 public:
  explicit CompletionOrder(NoticeSender& notices) : notices_(&notices) {}

  void expect(const std::shared_ptr<Watch>& entry) {
    const os::MutexLock lock(mutex_);
    ++unsent_;
    if (entry->in_order) in_order_[entry->notice.queue].push_back(entry);
  }

  void end(Watch& entry, cl_int status, const std::optional<wire::Profile>& profile) {
    const os::MutexLock lock(mutex_);
    if (entry.ended || notices_ == nullptr) return;
    entry.notice.status = status;
    entry.notice.profile = profile;
    entry.ended = true;
    if (!entry.in_order) return send(entry);
    const auto line = in_order_.find(entry.notice.queue);
    for (auto& waiting = line->second; !waiting.empty() && waiting.front()->ended; waiting.pop_front()) {
      send(*waiting.front());
    }
    if (line->second.empty()) in_order_.erase(line);
  }

  void close() {
    const os::MutexLock lock(mutex_);
    notices_ = nullptr;
  }

  bool is_empty() const { return unsent_ == 0; }

 private:
  void send(const Watch& entry) REQUIRES(mutex_) {
    --unsent_;
    notices_->send(entry.notice);
  }

  os::Mutex mutex_;
  NoticeSender* notices_ GUARDED_BY(mutex_);
  std::map<state::Id, std::list<std::shared_ptr<Watch>>> in_order_ GUARDED_BY(mutex_);
  std::atomic<std::size_t> unsent_{0};
};

Tracker::Tracker(RealContext& context, Objects& objects, NoticeSender& notices)
    : context_(context),
      objects_(objects),
      notices_(notices),
      calls_back_(context.profile().has(drivers::kCallsBackPromptly)),
      completions_(std::make_shared<CompletionOrder>(notices)),
      guards_(context.has_guard_zones() ? std::make_unique<Guards>(context, objects, notices) : nullptr) {}

void Tracker::begin_checks() {
  if (!guards_) guards_ = std::make_unique<Guards>(context_, objects_, notices_);
}

void Tracker::reset() {
  failures_.clear();
  context_.coverage().reset();
  if (!context_.has_guard_zones()) guards_.reset();
  if (guards_) guards_->reset();
}

Tracker::~Tracker() {
  completions_->close();
  for (auto& [queue, entries] : watched_) {
    for (auto& [ticket, entry] : entries) entry->event.reset();
  }
}

bool Tracker::is_busy() const { return !completions_->is_empty(); }

cl_int Tracker::status_of_dependencies(const wire::Enqueue& request) const {
  if (failures_.empty()) return CL_SUCCESS;
  if (const auto failed = failures_.find(request.after); failed != failures_.end()) return failed->second;
  for (const wire::Ticket ticket : request.waits) {
    if (const auto failed = failures_.find(ticket); failed != failures_.end()) return failed->second;
  }
  return CL_SUCCESS;
}

// Collects the events that the request must wait for. A ticket that is no longer watched has ended, and needs
// none.
void Tracker::gather_waits(const wire::Enqueue& request) {
  waits_.clear();
  for (const wire::Ticket ticket : request.waits) {
    for (const auto& [queue, entries] : watched_) {
      const auto found = entries.find(ticket);
      if (found != entries.end() && !found->second->ended) waits_.push_back(found->second->event.get());
    }
  }
}

cl_int Tracker::enqueue(const wire::Enqueue& request, bool validates) {
  if (const cl_int inherited = status_of_dependencies(request); inherited != CL_SUCCESS) {
    fail(request, inherited);
    return CL_SUCCESS;
  }
  const RealQueue& queue = objects_.queue(request.queue);
  const bool followed = request.observed || !queue.in_order || !os::is_on("eventless-launches");
  gather_waits(request);
  const auto profiled_since = request.profiled ? std::optional(os::Clock::now()) : std::nullopt;
  cl_event event = nullptr;
  const Slot slot{queue.handle.get(), waits_, followed || calls_back_ ? &event : nullptr};
  const cl_int status = objects_.with_room([&] {
    const DriverCallInProgress call(!context_.profile().has(drivers::kRunsKernelsInsideEnqueue));
    if (const cl_int wiped = objects_.wipes().start(request.operation, slot.queue, waits_);
        wiped != CL_SUCCESS)
      return wiped;
    return guards_ ? guards_->issue(request, slot) : issue(request.operation, slot, objects_);
  });
  if (status != CL_SUCCESS) {
    if (may_mean_broken_context(status) && !context_.survives(status, slot.queue)) return status;
    if (!validates || issue(wire::Marker{}, slot, objects_) != CL_SUCCESS) {
      fail(request, status);
      return status;
    }
  }
  if (request.is_announced && status == CL_SUCCESS) notices_.send(wire::Accepted{request.ticket});
  Batch& batch = unflushed_[request.queue];
  batch.unwatched = request.ticket;
  batch.event.reset(event);
  batch.started = false;
  if (followed) {
    auto entry = std::make_shared<Watch>();
    entry->notice = {request.queue, std::exchange(batch.unwatched, wire::Ticket::kNone)};
    entry->event = std::move(batch.event);
    entry->in_order = queue.in_order;
    entry->profiled_since = profiled_since;
    watch(std::move(entry));
    if (delivers_to_host(request.operation)) flush(request.queue);
  }
  return status;
}

void Tracker::fail(const wire::Enqueue& request, cl_int status) {
  seal(request.queue, unflushed_[request.queue]);  // Or the failure would cover earlier commands too.
  failures_[request.ticket] = status;
  const auto entry = std::make_shared<Watch>();
  entry->notice = {request.queue, request.ticket};
  entry->in_order = objects_.queue(request.queue).in_order;
  completions_->expect(entry);
  completions_->end(*entry, status, std::nullopt);
}

void Tracker::seal(state::Id queue, Batch& batch) {
  if (batch.unwatched == wire::Ticket::kNone) return;
  cl_command_queue real = objects_.queue(queue).handle.get();
  cl_event marker = nullptr;
  if (!batch.event && api(real).clEnqueueMarkerWithWaitList(real, 0, nullptr, &marker) == CL_SUCCESS) {
    batch.event.reset(marker);
    start(real);  // Flushed now, so that the device works during the bookkeeping below.
    batch.started = true;
  }
  const wire::Ticket last = std::exchange(batch.unwatched, wire::Ticket::kNone);
  if (!batch.event) return finish_in_driver(queue, last);
  auto entry = std::make_shared<Watch>();
  entry->notice = {queue, last};
  entry->event = std::move(batch.event);
  watch(std::move(entry));
}

// Blocks until the queue is empty, and reports that. This is the fallback for a queue that refuses a marker.
void Tracker::finish_in_driver(state::Id queue, wire::Ticket last) {
  cl_command_queue real = objects_.queue(queue).handle.get();
  const auto entry = std::make_shared<Watch>();
  entry->notice = {queue, last};
  completions_->expect(entry);
  const cl_int status = api(real).clFinish(real);
  if (status != CL_SUCCESS) {
    failures_[last] = status;
    context_.examine_failed_command(status, real);
  }
  completions_->end(*entry, status, std::nullopt);
}

void Tracker::note_wait(const wire::Awaited& wait) {
  flush(wait.queue);
  if (guards_) guards_->close_shared_rounds();
}

void Tracker::watch(std::shared_ptr<Watch> entry) {
  completions_->expect(entry);
  if (guards_) entry->checks = guards_->pending(entry->notice.queue);
  if (calls_back_ && !entry->checks.exist()) {
    using CallbackData = std::pair<std::shared_ptr<CompletionOrder>, std::shared_ptr<Watch>>;
    const auto on_end = +[](cl_event event, cl_int status, void* data) {
      const std::unique_ptr<CallbackData> callback_data(static_cast<CallbackData*>(data));
      if (status != CL_COMPLETE) return;  // Left to poll(), which may look into the cause.
      Watch& ended = *callback_data->second;
      callback_data->first->end(ended, status, ended.profile_from(event));
    };
    auto* callback_data = new CallbackData(completions_, entry);
    if (context_.cl().clSetEventCallback(entry->event.get(), CL_COMPLETE, on_end, callback_data) !=
        CL_SUCCESS) {
      delete callback_data;
    }
  }
  auto& entries = watched_[entry->notice.queue];
  const wire::Ticket ticket = entry->notice.ticket;
  entries.emplace_hint(entries.end(), ticket, std::move(entry));
}

void Tracker::start(cl_command_queue queue) {
  if (const cl_int status = api(queue).clFlush(queue); status != CL_SUCCESS) context_.survives(status, queue);
}

void Tracker::flush(state::Id queue, Batch& batch) {
  seal(queue, batch);
  if (!batch.started) start(objects_.queue(queue).handle.get());
}

void Tracker::flush() {
  for (auto& [queue, batch] : unflushed_) flush(queue, batch);
  unflushed_.clear();
}

void Tracker::flush(state::Id queue) {
  if (auto batch = unflushed_.extract(queue)) flush(queue, batch.mapped());
}

// Some drivers show a hang only to a blocking wait, so this starts one for a long command. Returns that
// wait's error if it has failed, and otherwise `polled`.
cl_int Tracker::look_for_hang(Watch& entry, cl_int polled) {
  if (context_.profile().has(drivers::kShowsFaultsToPolling)) return polled;
  const os::Clock::time_point now = os::Clock::now();
  if (!entry.first_polled) entry.first_polled = now;
  if (now - *entry.first_polled >= BlockingWait::kAfter) entry.wait.start(entry.event.get());
  return entry.wait.error() != CL_SUCCESS ? entry.wait.error() : polled;
}

bool Tracker::has_ended(Watch& entry) {
  if (entry.ended) return true;
  cl_event event = entry.event.get();
  cl_int status = status_of(event);
  if (status > CL_COMPLETE) status = look_for_hang(entry, status);
  if (status > CL_COMPLETE || (status == CL_COMPLETE && !entry.checks.are_done())) return false;
  if (status < CL_COMPLETE) {
    failures_[entry.notice.ticket] = status;
    if (entry.wait.error() != CL_SUCCESS)
      context_.report_broken(entry.wait.error(), wire::Poisoned::Symptom::kHangs);
    context_.examine_failed_command(status, objects_.queue(entry.notice.queue).handle.get());
  }
  completions_->end(entry, status, entry.profile_from(event));
  return true;
}

bool Tracker::poll() {
  objects_.spares().advance();
  if (guards_) guards_->advance();
  bool any_ended = false;
  for (auto queue = watched_.begin(); queue != watched_.end();) {
    auto& entries = queue->second;
    int looks_left = entries.begin()->second->in_order ? 1 : kMostUnfinishedPerPoll;
    for (auto entry = entries.begin(); entry != entries.end() && looks_left > 0;) {
      if (has_ended(*entry->second)) {
        entry->second->event.reset();  // Released here, so that it never is on a driver's thread.
        entry = entries.erase(entry);
        any_ended = true;
      } else {
        ++entry;
        --looks_left;
      }
    }
    queue = entries.empty() ? watched_.erase(queue) : std::next(queue);
  }
  return any_ended;
}

}  // namespace bulkhead::worker
