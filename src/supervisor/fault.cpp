#include "supervisor/fault.h"

#include <cstring>

#include "report/report.h"

namespace bulkhead::supervisor {

std::string Fault::signal_name() const {
  if (cause != Cause::kCrashed && cause != Cause::kKilled) return {};
  const char* name = sigabbrev_np(code);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(code);
}

std::string Fault::describe() const {
  const std::string number = std::to_string(code);
  switch (cause) {
    case Cause::kCrashed:
      return (build != wire::CallId::kNone ? "the compiler crashed with "
                                           : "the driver's process crashed with ") +
             signal_name() + (in_driver_call ? " inside an OpenCL call" : "");
    case Cause::kKilled:
      return "the driver's process was killed from outside by " + signal_name();
    case Cause::kExited:
      return (build != wire::CallId::kNone ? "the compiler" : "the driver") +
             (" ended its process with exit status " + number);
    case Cause::kPoisoned: {
      const std::string name = report::status_name(code);
      return "the driver returned " + number + (name.empty() ? "" : " (" + name + ")") +
             " and its context no longer works";
    }
    case Cause::kCorrupt:
      return "memory in the driver's process was overwritten: " + detail;
    case Cause::kTimeout:
      return "a command ran longer than " + detail;
    case Cause::kBuildTimeout:
      return "a build ran longer than " + detail;
    case Cause::kSilent:
      return "the driver did not answer within " + detail;
    case Cause::kAbandoned:
      return "Bulkhead could not go on: " + detail;
    case Cause::kNeighbour:
      return "another context on the same worker brought it down: " + detail;
    case Cause::kNotStarted:
      break;
  }
  return detail;
}

}  // namespace bulkhead::supervisor
