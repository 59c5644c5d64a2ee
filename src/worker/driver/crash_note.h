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

// Has a crash of this process recorded in `note`, for as long as this object lives.
class CrashNoteScope {
 public:
  explicit CrashNoteScope(wire::CrashNote& note);
  CrashNoteScope(const CrashNoteScope&) = delete;
  CrashNoteScope& operator=(const CrashNoteScope&) = delete;
  ~CrashNoteScope();

 private:
  wire::CrashNote& note_;
};

// Marks this thread as running a build, so that a crash or exit on it, even from a stack overflow, is blamed
// on that build.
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

// Marks this thread as being in a call that runs no kernel, so that a crash on it is blamed on the driver,
// and not on a kernel that runs meanwhile.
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
