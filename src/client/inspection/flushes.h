#pragma once

#include <CL/cl.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/os/clock.h"
#include "base/report/host_stack.h"
#include "base/state/fields.h"
#include "client/model/base/ref.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"

namespace bulkhead::inspection {

// Finds a program that waits outside OpenCL for a command that it never flushed. Bulkhead runs such a command
// at once, but some drivers do not. So this keeps the command's end from the program, as they would, until a
// flush comes or it is clear that none will.
class Flushes {
 public:
  explicit Flushes(model::Runtime& runtime) : runtime_(runtime) {}

  // For a call that does not block. It is observed if the program gets its event.
  void note_enqueued(const model::Command& command, bool is_observed, const std::string& kernel);
  void note_flush(state::Id queue);
  void flush_all();

  // The program asks for the event's status. False if it must be told CL_QUEUED.
  bool may_show_status(model::Event& event);
  // Runs `set_callback` now, or else once the event's command counts as flushed.
  void when_flushed(model::Event& event, std::function<void()> set_callback);

 private:
  // A command whose event the program has.
  struct Observed {
    const char* call = "";
    std::string kernel;
    report::HostStack stack;
    int polls = 0;
    os::Clock::time_point first_poll;
  };
  struct HeldCallback {
    model::Ref<model::Event> event;
    std::function<void()> set;
    os::Clock::time_point since;
  };
  // What one queue has been given since its last flush.
  struct Unflushed {
    std::map<state::Id, Observed> commands;
    std::vector<HeldCallback> callbacks;
    os::Clock::time_point last_enqueue;
  };

  // Null unless the event is of such a command.
  Observed* find(model::Event& event);
  void report_and_flush(model::Event& event, const char* how_it_is_awaited);
  // False once no callback is held.
  bool release_overdue_callbacks();

  model::Runtime& runtime_;
  std::map<state::Id, Unflushed> queues_;
  std::map<report::HostStack, std::uint32_t> reported_;  // With report::fresh_starts() at the time.
  bool has_timer_ = false;
};

}  // namespace bulkhead::inspection
