#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/os/fd.h"

namespace bulkhead::os {

// Runs a child process for one of Bulkhead's own programs, and kills and reaps it on destruction. A user's
// program would notice such a child, so the library starts a HiddenChild instead. The constructors throw as
// Fd::checked() does.
class ChildProcess {
 public:
  struct Command {
    std::vector<std::string> arguments;  // The first is looked up in PATH.
    std::vector<std::string> environment;
    std::filesystem::path folder;  // Empty for this process's.
    int input = -1;                // For these three, -1 is /dev/null.
    int output = -1;
    int errors = -1;
  };

  // Returns once it runs. No memory is copied, so this is quick in a process of any size.
  ChildProcess(const Command& command, const std::string& doing);
  // Runs `body` in a copy of this process that has no Fd open, and gives it the other end of channel().
  // Another thread may have held a lock, so `body` must only make system calls. It returns the exit status,
  // or execs.
  ChildProcess(const std::function<int(int channel)>& body, const std::string& doing);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  const Fd& channel() const { return channel_; }
  void close_channel() { channel_.reset(); }
  // Once it has ended; 0 if someone else has reaped it. Never blocks.
  std::optional<int> wait_status();

 private:
  pid_t pid_ = -1;
  Fd channel_;
  std::optional<int> status_;
};

}  // namespace bulkhead::os
