#pragma once

#include <csignal>
#include <vector>

#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"

// Tells the client what an exit status cannot: who sent a fatal signal, and whether a compiler raised it.
namespace bulkhead::worker {

void install_crash_handlers();

// For a driver that aborts when a kernel faults. From now on the notes say what that means, with the address
// that the driver writes to stderr. All that it writes still goes there.
void explain_aborts();

// While it lives, a crash is noted in `note`.
class CrashNoteScope {
 public:
  explicit CrashNoteScope(wire::CrashNote& note);
  CrashNoteScope(const CrashNoteScope&) = delete;
  CrashNoteScope& operator=(const CrashNoteScope&) = delete;
  ~CrashNoteScope();

 private:
  wire::CrashNote& note_;
};

// While it lives, a crash or exit on this thread, even from a stack overflow, is put down to that build.
class BuildInProgress {
 public:
  BuildInProgress(wire::CrashNote& note, wire::CallId build);
  BuildInProgress(const BuildInProgress&) = delete;
  BuildInProgress& operator=(const BuildInProgress&) = delete;
  ~BuildInProgress();

  void blame() const;

 private:
  wire::CrashNote& note_;
  wire::CallId build_;
  std::vector<char> signal_stack_;
  stack_t previous_stack_{};
};

// While it lives, a crash on this thread is put down to the driver, and not to a kernel that runs meanwhile.
class DriverCallInProgress {
 public:
  explicit DriverCallInProgress(bool runs_no_kernel);
  DriverCallInProgress(const DriverCallInProgress&) = delete;
  DriverCallInProgress& operator=(const DriverCallInProgress&) = delete;
  ~DriverCallInProgress();

 private:
  bool outer_;
};

}  // namespace bulkhead::worker
