#pragma once

#include <sys/types.h>

#include <optional>
#include <set>

#include "base/os/clock.h"
#include "protocol/control/suspension.h"

namespace bulkhead::cli {

// Suspends the job when it is stopped and resumes it when it is continued, for --suspend-on-stop. Only the
// wrapper's thread that reads signals uses it.
class StopHandler {
 public:
  explicit StopHandler(control::Suspension& suspension) : suspension_(suspension) {}

  // For SIGTSTP, which the job's processes have had too. They must run to be suspended, so they are
  // continued, and stopped again afterwards. Gives up if the wrapper is continued or asked to end.
  void suspend();
  // For SIGCONT. The job resumes in the background.
  void resume();
  // A job that ignores SIGTSTP is never continued, so it resumes after a while. Returns how long that has to
  // go.
  os::Timeout resume_unless_stopped();

 private:
  control::Suspension& suspension_;
  std::set<pid_t> continued_;
  std::optional<os::Clock::time_point> stop_deadline_;  // Empty unless the job is suspended for a stop.
};

}  // namespace bulkhead::cli
