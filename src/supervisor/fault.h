#pragma once

#include <stdexcept>
#include <string>

#include "wire/fields.h"

namespace bulkhead::supervisor {

// Why a worker is of no more use.
struct Fault {
  enum class Cause : std::uint8_t {
    kCrashed,       // `code` is the signal.
    kKilled,        // The same, but another process sent it.
    kExited,        // `code` is the exit status.
    kPoisoned,      // `code` is the driver's.
    kCorrupt,       // Its messages make no sense.
    kTimeout,       // A command ran past --timeout.
    kBuildTimeout,  // A build ran past --build-timeout.
    kSilent,        // The driver did not answer some other call.
    kAbandoned,     // The client failed halfway through its own books; `detail` says how.
    kNeighbour,     // Another context on the same worker brought it down; `detail` says how.
    kNotStarted,    // `detail` says why.
  };

  Cause cause = Cause::kCrashed;
  int code = 0;
  std::string detail;
  wire::CallId build = wire::CallId::kNone;    // The build that is to blame.
  wire::Ticket overdue = wire::Ticket::kNone;  // For kTimeout, unless another command may have starved it.
  bool in_driver_call = false;                 // The thread that crashed was in a call that runs no kernel.

  // Whether nothing that this context did can have been the cause.
  bool is_external() const { return cause == Cause::kKilled || cause == Cause::kNeighbour; }

  // What happened, as one clause.
  std::string describe() const;
  // Such as "SIGSEGV"; empty unless a signal ended the worker.
  std::string signal_name() const;
};

// Thrown by what cannot go on without the worker.
class WorkerFailed : public std::runtime_error {
 public:
  explicit WorkerFailed(const Fault& fault) : std::runtime_error(fault.describe()), fault_(fault) {}
  const Fault& fault() const { return fault_; }

 private:
  Fault fault_;
};

// An OpenCL error code on its way to the program.
class Error : public std::runtime_error {
 public:
  explicit Error(cl_int code, const std::string& why = {}) : std::runtime_error(why), code_(code) {}
  cl_int code() const { return code_; }

 private:
  cl_int code_;
};

}  // namespace bulkhead::supervisor
