#include "cli/commands/stop_handler.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/os/processes.h"
#include "base/report/report.h"
#include "cli/commands/progress_line.h"
#include "protocol/control/progress.h"

namespace bulkhead::cli {
namespace {

constexpr const char* kStopHold = "while it is stopped";
// Slurm follows SIGTSTP with SIGSTOP within two seconds.
constexpr std::chrono::seconds kTimeToStop{5};

bool is_pending(int signal) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, signal) == 1;
}

}  // namespace

void StopHandler::suspend() {
  // Again and again, since a scheduler signals the processes one by one.
  const auto keep_running = [this] {
    for (const pid_t pid : os::all_processes()) {
      if (!os::is_stopped(pid) || !os::is_under(pid, getpid())) continue;
      kill(pid, SIGCONT);
      continued_.insert(pid);
    }
    return std::ranges::any_of(std::array{SIGCONT, SIGINT, SIGTERM, SIGHUP, SIGQUIT}, is_pending);
  };
  try {
    ProgressLine line;
    suspension_.suspend(kStopHold, {[&](const std::string& text) { line.show(text); }, keep_running});
    stop_deadline_ = os::Clock::now() + kTimeToStop;
  } catch (const control::Cancelled&) {
    continued_.clear();
  } catch (const std::runtime_error& error) {
    report::say(std::string("the job stops and keeps its devices: ") + error.what());
  }
  if (is_pending(SIGCONT)) continued_.clear();
  std::erase_if(continued_, [](pid_t pid) { return !os::is_under(pid, getpid()); });
  for (const pid_t pid : continued_) kill(pid, SIGTSTP);
}

void StopHandler::resume() {
  for (const pid_t pid : std::exchange(continued_, {})) {
    if (os::is_under(pid, getpid())) kill(pid, SIGCONT);
  }
  if (std::exchange(stop_deadline_, std::nullopt)) suspension_.let_go(kStopHold);
}

os::Timeout StopHandler::resume_unless_stopped() {
  if (!stop_deadline_) return std::nullopt;
  const os::Clock::duration left = *stop_deadline_ - os::Clock::now();
  if (left > os::Clock::duration::zero()) return left;
  if (!is_pending(SIGCONT)) report::say("the job has not stopped, so it resumes");
  resume();
  return std::nullopt;
}

}  // namespace bulkhead::cli
