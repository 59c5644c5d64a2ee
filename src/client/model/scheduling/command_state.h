#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace bulkhead::model {

// Where a command is on its way to the worker and back. Only Dispatcher::move() changes a command's state.
enum class CommandState : std::uint8_t {
  kHeld,        // It waits in the client for other commands or user events.
  kReady,       // It may be sent.
  kSending,     // The worker may have some of its submissions.
  kValidating,  // Its caller waits to hear whether the driver accepts it.
  kSent,        // The worker has all its submissions, so commands that depend on it may be sent too.
  kDone,        // It has run or failed on the worker, and all that it depends on has finished.
  kAborted,     // It failed before it was all sent, and all that it depends on has finished.
  kFinished,    // The program can see its status.
};

constexpr const char* name_of(CommandState state) {
  return std::array{"held", "ready", "sending", "validating", "sent", "done", "aborted", "finished"}.at(
      static_cast<std::size_t>(state));
}

constexpr bool is_legal(CommandState from, CommandState to) {
  using enum CommandState;
  switch (to) {
    case kHeld:  // Recovery takes commands back.
      return from != kFinished;
    case kReady:
      return from == kHeld;
    case kSending:
      return from == kReady || from == kValidating;
    case kValidating:
      return from == kSending;
    case kSent:
      return from == kSending || from == kValidating;
    case kDone:
      return from == kSent;
    case kAborted:
      return from == kHeld || from == kReady || from == kSending;
    case kFinished:
      return from == kDone || from == kAborted;
  }
  return false;
}

}  // namespace bulkhead::model
