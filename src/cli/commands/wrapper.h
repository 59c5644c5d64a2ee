#pragma once

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>

#include "base/os/child_process.h"
#include "base/os/fd.h"
#include "base/report/coverage.h"
#include "base/report/kind.h"
#include "base/report/listener.h"
#include "cli/commands/stop_handler.h"

namespace bulkhead::cli {

// How one run of the program went.
struct Outcome {
  int wait_status = 0;
  std::map<report::Kind, std::uint64_t> reported;  // How many of each.
  bool faulted = false;                            // It had a fault or a time-out.
  bool interrupted = false;                        // Someone asked it to end.
};

// Runs the program as a child process, and forwards signals to it, so that each reaches it exactly once,
// stops and SIGKILL included. The constructor blocks all of this process's signals, to read them from a
// signalfd.
class Wrapper {
 public:
  // `stop_handler` is for --suspend-on-stop.
  Wrapper(std::span<char*> program, std::optional<StopHandler> stop_handler);

  // On the `last` run a pipe ends when the program closes it. So does stderr, unless the wrapper
  // `has_more_to_say` after the program's end.
  Outcome run(bool last, bool has_more_to_say);

  // Adds the reports that have come since run() returned.
  void take_reports(Outcome& outcome);

  // Has the program's processes tell which kernels they have checked, and leave the last line to this one.
  void collect_coverage() const;
  // Of all runs so far.
  const report::Coverage& coverage() const { return listener_.coverage(); }

 private:
  // The child becomes the program once its channel is closed.
  os::ChildProcess start() const;

  std::filesystem::path executable_ = std::filesystem::read_symlink("/proc/self/exe");
  std::span<char*> program_;
  std::optional<StopHandler> stop_handler_;
  sigset_t inherited_mask_{};
  struct sigaction inherited_sigchld_ {};
  os::Fd signals_;
  report::Listener listener_;
};

}  // namespace bulkhead::cli
