#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "os/fd.h"

namespace bulkhead::os {

// How a process ended. At most one member is not zero.
struct Ending {
  int signal = 0;
  int exit_status = 0;
  int start_error = 0;  // The errno that kept it from running at all.
};

// A process that the program we are a guest in cannot notice: wait() does not see it, no SIGCHLD comes for
// it, and the terminal's signals miss it. It never outlives this process by more than its grace,
// unless it asks to linger.
//
// Between us and it stands a monitor, cloned with no exit signal. The monitor never execs, which would
// bring SIGCHLD back, and it shares our memory, so that cloning is cheap however large the program is.
class HiddenChild {
 public:
  static constexpr int kSocketDescriptor = 3;

  struct Command {
    std::vector<std::string> arguments;  // The first is the executable's path.
    std::vector<std::string> environment;
    Fd output;  // Becomes its stdout. It shares our stderr.
    Fd socket;  // Becomes kSocketDescriptor.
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

  // For the child itself, once it has been dismissed: it may stay for up to kLongestLinger, even past the end
  // of this process.
  static void linger();
  static constexpr std::chrono::seconds kLongestLinger{5};

 private:
  class Watcher;
  std::shared_ptr<Watcher> watcher_;
};

// Starts a process that is as well hidden, with this one's environment and with `socket` as its
// kSocketDescriptor. It lasts through an exec of this process, and is killed at its end. Unless this thread
// execs, it must last as long as the process: the monitor uses its errno.
void start_companion(std::vector<std::string> arguments, const Fd& socket);

}  // namespace bulkhead::os
