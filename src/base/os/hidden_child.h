#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/fd.h"

namespace bulkhead::os {

// How a process ended. At most one member is not zero.
struct Ending {
  int signal = 0;
  int exit_status = 0;
  int start_error = 0;  // The errno that kept it from running at all.
};

// Runs a child process that the user's program cannot notice: wait() does not see it, no SIGCHLD comes for
// it, and the terminal's signals miss it. It never outlives this process by more than its grace, unless it
// asks to linger. A monitor stands between this process and the child; see monitor.h.
class HiddenChild {
 public:
  static constexpr int kSocketDescriptor = 3;

  struct Command {
    std::vector<std::string> arguments;  // The first is the executable's path.
    std::vector<std::string> environment;
    Fd output;  // Becomes its stdout.
    Fd socket;  // Becomes kSocketDescriptor.
    Fd errors;  // Becomes its stderr, which is otherwise /dev/null. It must not hold the program's open.
    std::chrono::seconds grace{1};
    // Our end of the socket, if the child must not see it close before it is dismissed. The monitor keeps it,
    // out of the program's reach.
    Fd kept_open;
  };

  // `on_end` is called once, on a thread of its own.
  HiddenChild(Command command, std::function<void(Ending)> on_end);
  HiddenChild(const HiddenChild&) = delete;
  HiddenChild& operator=(const HiddenChild&) = delete;
  ~HiddenChild() { dismiss(); }

  // Kills it and its own children now. Does not wait: a process may be stuck in the kernel.
  void kill();
  // The same, unless it ends by itself within its grace.
  void dismiss();

  // The rest is for the child itself.

  // Once it has been dismissed, it may stay for up to kLongestLinger, even past the end of the program.
  // SIGTERM ends it meanwhile.
  static void linger();
  static constexpr std::chrono::seconds kLongestLinger{5};
  // Linux forgets this when a process changes its user.
  static void end_with_monitor();
  // For good, and with no capabilities. Ask while this process may still signal it.
  static void have_monitor_become(uid_t user, gid_t group);
  // Whether an ancestor of this name is ours, and not yet the program.
  static bool stands_between(std::string_view name);

 private:
  class Watcher;
  std::shared_ptr<Watcher> watcher_;
};

// The name that a companion gives itself.
inline constexpr const char* kCompanionName = "bulkhead-lender";

// Starts a process that is as well hidden, with this one's environment and with `socket` as its
// kSocketDescriptor. It lasts through an exec of this process, and is killed at its end. Unless this thread
// execs, it must last as long as the process: the monitor uses its errno.
void start_companion(std::vector<std::string> arguments, const Fd& socket);

}  // namespace bulkhead::os
