#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <string_view>
#include "base/report/kind.h"
#include "base/report/report.h"
#include "protocol/wire/fields.h"

namespace bulkhead::supervisor {

// One kind of fault. All that the rest of the code needs to know of a kind is in its definition below.
struct Cause {
  // Who may have brought it about.
  enum class Suspects : std::uint8_t {
    kThisContext,
    kAnyContext,  // On the same worker: it shows first in whichever context looks first.
    kOutsiders,   // Nothing that this context did.
  };

  // One clause for the report. It may use {detail}, {code}, {signal}, {status} (the code with its OpenCL
  // name), {process} and {component} (which name the compiler during a build) and {where}.
  std::string_view text;
  report::Kind kind = report::Kind::kFault;
  Suspects suspects = Suspects::kThisContext;
  bool has_status = false;  // Fault::code is what the driver returned.

  bool operator==(const Cause&) const = default;
};

namespace cause {

using enum Cause::Suspects;
constexpr report::Kind kFault = report::Kind::kFault;
constexpr report::Kind kLate = report::Kind::kTimeout;

constexpr Cause kCrashed{"{process} crashed with {signal}{where}"};
constexpr Cause kKilled{"the driver's process was killed from outside by {signal}", kFault, kOutsiders};
constexpr Cause kExited{"{component} ended its process with exit status {code}"};
constexpr Cause kPoisoned{"the driver returned {status} and its context no longer works", kFault, kAnyContext,
                          true};
constexpr Cause kQueueBroken{"the driver returned {status} and that queue no longer works", kFault,
                             kAnyContext, true};
constexpr Cause kHung{"the device stopped, and the driver returned {status} to a wait", kFault, kAnyContext,
                      true};
constexpr Cause kCorrupt{"memory in the driver's process was overwritten: {detail}", kFault, kAnyContext};
constexpr Cause kTimeout{"a command ran longer than {detail}", kLate, kAnyContext};
constexpr Cause kCancelled{"a launch was cancelled", kLate};
constexpr Cause kOverran{"{detail}", report::Kind::kOverflow};
constexpr Cause kBuildTimeout{"a build ran longer than {detail}", kLate};
constexpr Cause kSilent{"the driver did not answer within {detail}", kLate};
// The client itself failed halfway through a change to its commands.
constexpr Cause kAbandoned{"Bulkhead could not go on: {detail}"};
constexpr Cause kNeighbour{"another context on the same worker brought it down: {detail}", kFault,
                           kOutsiders};
// The worker still works, but the Verifier has one with a better state.
constexpr Cause kOutvoted{"its results were outvoted", report::Kind::kMismatch};
constexpr Cause kNotStarted{"{detail}"};

}  // namespace cause

// Why a worker is of no more use.
struct Fault {
  Cause cause = cause::kCrashed;
  int code = 0;  // A signal, an exit status or an OpenCL status, as the cause's text shows.
  std::string detail;
  wire::CallId build = wire::CallId::kNone;   // The build that is to blame.
  wire::Ticket guilty = wire::Ticket::kNone;  // The command that is to blame, if that is known.
  bool in_driver_call = false;                // The thread that crashed was in a call that runs no kernel.

  std::string explanation;  // What it means on this driver, if that is known.

  bool is_external() const { return cause.suspects == Cause::Suspects::kOutsiders; }
  // What happened, as one clause.
  std::string describe() const;
  // Such as "SIGSEGV"; empty unless a signal ended the worker.
  std::string signal_name() const;
};

// Thrown by an operation that cannot go on because its worker has faulted.
class WorkerFailed : public std::runtime_error {
 public:
  explicit WorkerFailed(const Fault& fault) : std::runtime_error(fault.describe()), fault_(fault) {}
  const Fault& fault() const { return fault_; }

 private:
  Fault fault_;
};

// Thrown to make an entry point return an OpenCL error code to the program.
class Error : public std::runtime_error {
 public:
  explicit Error(cl_int code, const std::string& why = {}) : std::runtime_error(why), code_(code) {}
  cl_int code() const { return code_; }

 private:
  cl_int code_;
};

}  // namespace bulkhead::supervisor
