#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/fd.h"
#include "support/paths.h"

namespace bulkhead::test {

using Command = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;
using Deadline = std::chrono::milliseconds;

// Only there to turn a hang into a failure, so far above what anything takes on a busy machine.
inline constexpr Deadline kDeadline = std::chrono::seconds(90);

Environment own_environment();
Command joined(Command first, const Command& second);

// Polls until `condition` holds. False if the deadline came first.
[[nodiscard]] bool eventually(const std::function<bool()>& condition, Deadline deadline = kDeadline);

// How a process ended, and what it wrote.
struct Outcome {
  int exit_code = -1;  // -1 after a signal.
  int signal = 0;
  bool timed_out = false;
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Runs a command for a test and captures its output. The command has a process group of its own, which is
// killed when this object is destroyed.
class Process {
 public:
  // Its stdout and stderr go to the files `output`.out and `output`.err.
  Process(const Command& command, const Environment& environment, const Path& folder, Path output);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running() const;
  std::string out() const;
  std::string err() const;

  // Waits until stdout or stderr holds `text`. Throws, with the output, if it never does.
  void await(std::string_view text, Deadline deadline = kDeadline) const;

  // Writes to its stdin. The default lets a program go on from pause_at().
  void send(std::string_view input = "\n") const;

  // Closes its stdin and waits for its end; kills it at the deadline.
  Outcome wait(Deadline deadline = kDeadline);

 private:
  // Leaves it unreaped, so that its id and its group's stay ours.
  std::optional<Outcome> ending() const;

  Path output_;
  os::Fd input_;
  pid_t pid_ = -1;
};

}  // namespace bulkhead::test
