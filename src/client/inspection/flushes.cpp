#include "client/inspection/flushes.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/report/finding.h"
#include "base/report/host_stack.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "client/model/base/ref.h"
#include "client/model/objects/context_lock.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"

namespace bulkhead::inspection {
namespace {

// A program may rightly work for a while between a callback and its flush. Polling shows sooner that it
// waits.
constexpr std::chrono::seconds kPatienceWithCallbacks{2};
constexpr std::chrono::milliseconds kPatienceWithPolls{200};
constexpr int kLeastPolls = 4;
constexpr std::chrono::milliseconds kTimerInterval{100};
// Drivers flush a queue that has grown this long.
constexpr std::size_t kMostUnflushed = 4096;

}  // namespace

void Flushes::note_enqueued(const model::Command& command, bool is_observed, const std::string& kernel) {
  Unflushed& queue = queues_[command.queue().id()];
  queue.last_enqueue = os::Clock::now();
  const report::HostStack stack = report::CallerStack::current();
  const auto reported = reported_.find(stack);
  if (!is_observed || (reported != reported_.end() && reported->second == report::fresh_starts())) return;
  queue.commands[command.id()] = {report::CallerStack::current_call(), kernel, stack};
  if (queue.commands.size() > kMostUnflushed) note_flush(command.queue().id());
}

void Flushes::note_flush(state::Id queue) {
  if (const auto flushed = queues_.extract(queue)) {
    for (const HeldCallback& callback : flushed.mapped().callbacks) callback.set();
  }
}

void Flushes::flush_all() {
  while (!queues_.empty()) note_flush(queues_.begin()->first);
}

Flushes::Observed* Flushes::find(model::Event& event) {
  const model::Command* const command = event.as_command();
  if (command == nullptr || event.status() < CL_COMPLETE) return nullptr;
  const auto queue = queues_.find(command->queue().id());
  if (queue == queues_.end()) return nullptr;
  const auto found = queue->second.commands.find(event.id());
  return found != queue->second.commands.end() ? &found->second : nullptr;
}

void Flushes::report_and_flush(model::Event& event, const char* how_it_is_awaited) {
  const state::Id queue = event.as_command()->queue().id();
  if (const Observed* const command = find(event)) {
    reported_[command->stack] = report::fresh_starts();
    const std::string subject = command->kernel.empty() ? std::string("a command of ") + command->call
                                                        : fmt::format("the launch of '{}'", command->kernel);
    if (report::is_news("unflushed", {.stack = command->stack})) {
      runtime_.report(
          {.kind = report::Kind::kHazard,
           .what = fmt::format("{} {} and was never flushed, so some drivers would never start it", subject,
                               how_it_is_awaited),
           .outcome = "the command has been flushed now, and the program goes on",
           .advice = "call clFlush before waiting outside OpenCL",
           .kernel = command->kernel,
           .call = command->call,
           .stack = command->stack.frames(),
           .finding = report::Finding{report::Defect::kUnflushed}});
    }
  }
  note_flush(queue);
}

bool Flushes::may_show_status(model::Event& event) {
  Observed* const command = find(event);
  if (command == nullptr) return true;
  const os::Clock::time_point now = os::Clock::now();
  // A program that goes on enqueueing is not waiting yet.
  if (const auto last_enqueue = queues_.at(event.as_command()->queue().id()).last_enqueue;
      command->first_poll < last_enqueue) {
    // One that asks only after a while may never ask again, and would go wrong with no report.
    if (command->polls == 0 && now - last_enqueue >= kPatienceWithPolls) {
      note_flush(event.as_command()->queue().id());
      return true;
    }
    command->first_poll = now;
    command->polls = 0;
  }
  if (++command->polls < kLeastPolls || now - command->first_poll < kPatienceWithPolls) {
    // The program may give up before there is a report.
    runtime_.take_in_completions();
    if (event.is_finished())
      report::say_once("hidden status",
                       "--check=sync shows a command that has ended as CL_QUEUED until its queue is flushed, "
                       "as some drivers would");
    return false;
  }
  report_and_flush(event, "is polled with clGetEventInfo");
  return true;
}

void Flushes::when_flushed(model::Event& event, std::function<void()> set_callback) {
  if (find(event) == nullptr) return set_callback();
  if (!has_timer_) {
    os::start_thread("bulkhead-flush", [this, runtime = runtime_.shared()] {
      for (bool goes_on = true; goes_on;) {
        std::this_thread::sleep_for(kTimerInterval);
        const model::ContextLock lock(runtime);
        const model::NoCallbacksHere scope(*runtime);
        goes_on = has_timer_ = release_overdue_callbacks();
      }
    });
    has_timer_ = true;
  }
  queues_.at(event.as_command()->queue().id())
      .callbacks.push_back({&event, std::move(set_callback), os::Clock::now()});
  // The time counts from the command's end, which must be heard of even if the program makes no further call.
  if (!event.is_finished()) runtime_.scheduler().dispatcher().finish_in_background(*event.as_command());
}

bool Flushes::release_overdue_callbacks() try {
  const os::Clock::time_point now = os::Clock::now();
  bool holds_any = false;
  for (auto& [id, queue] : queues_) {
    for (HeldCallback& callback : queue.callbacks) {
      holds_any = true;
      if (!callback.event->is_finished()) callback.since = now;
      if (callback.event->status() < CL_COMPLETE ||
          now - std::max(callback.since, queue.last_enqueue) >= kPatienceWithCallbacks) {
        report_and_flush(*model::Ref<model::Event>(callback.event), "has a callback");
        return true;
      }
    }
  }
  return holds_any;
} catch (const std::exception&) {
  return true;
}

}  // namespace bulkhead::inspection
