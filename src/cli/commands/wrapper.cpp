#include "cli/commands/wrapper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/os/argv.h"
#include "base/os/child_process.h"
#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/report/kind.h"
#include "cli/commands/command.h"
#include "cli/commands/environment.h"
#include "cli/commands/group_signal_detector.h"
#include "cli/commands/inherited_streams.h"
#include "cli/commands/program.h"
#include "cli/commands/stop_handler.h"

namespace bulkhead::cli {
namespace {

bool asks_to_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}
bool asks_to_stop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

// Stops the wrapper with the signal that stopped the program, so that the shell reports the right reason.
void stop_by(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

Wrapper::Wrapper(std::span<char*> program, std::optional<StopHandler> stop_handler)
    : program_(program), stop_handler_(std::move(stop_handler)) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &inherited_mask_);
  signals_ = os::Fd::checked(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch for signals");
  struct sigaction standard {};
  standard.sa_handler = SIG_DFL;  // An ignored SIGCHLD would discard the program's status.
  sigaction(SIGCHLD, &standard, &inherited_sigchld_);
  add_to_setting("listeners", listener_.address());
}

void Wrapper::collect_coverage() const { add_to_setting("coverage-listeners", listener_.address()); }

os::ChildProcess Wrapper::start() const {
  const pid_t wrapper = getpid();
  std::vector<std::string> command{executable_, kBecomeArgument};
  command.insert(command.end(), program_.begin(), program_.end());
  const std::vector<char*> arguments = os::null_terminated(command);
  const auto become_program = [&](int gate) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // The wrapper cannot catch SIGKILL to forward it.
    pollfd closed{gate, POLLIN, 0};
    poll(&closed, 1, -1);
    if (getppid() != wrapper) raise(SIGKILL);
    sigaction(SIGCHLD, &inherited_sigchld_, nullptr);
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
    execv(arguments.front(), arguments.data());
    os::write_all(STDERR_FILENO,
                  "bulkhead: cannot start the program, because running the bulkhead command again failed\n");
    return kExitBadInput;
  };
  return {become_program, "cannot start the program"};
}

void Wrapper::take_reports(Outcome& outcome) {
  for (const auto [kind, is_suppressed] : listener_.take()) {
    if (!is_suppressed) ++outcome.reported[kind];
    outcome.faulted |= kind == report::Kind::kFault || kind == report::Kind::kTimeout;
  }
}

Outcome Wrapper::run(bool last, bool has_more_to_say) {
  // The detector starts after the child, so it gets no signal that the child missed. The program is held
  // back until then, so the detector also sees every signal that the program sends.
  os::ChildProcess program = start();
  const pid_t child = program.pid();
  const std::vector<int> streams = inherited_streams();
  const GroupSignalDetector detector(program_, streams);
  program.close_channel();
  if (last) std::ranges::for_each(streams, close);
  Outcome outcome;
  int stop_request = 0;
  bool child_stopped = false;
  for (bool ended = false; !ended;) {
    std::array<pollfd, 2> sources{{{signals_.get(), POLLIN, 0}, {listener_.fd(), POLLIN, 0}}};
    os::Timeout timeout = stop_handler_ ? stop_handler_->resume_unless_stopped() : std::nullopt;
    if (!timeout && last && !has_more_to_say) timeout = close_stderr_after(child);
    poll(sources.data(), sources.size(),
         timeout ? static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(*timeout).count()) : -1);
    for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal == SIGCHLD) continue;
      outcome.interrupted |= asks_to_end(signal);
      if (asks_to_stop(signal)) stop_request = signal;
      if (signal == SIGCONT) stop_request = 0;
      if (!detector.group_received(signal) || getpgid(child) != getpgrp()) kill(child, signal);
      if (stop_handler_ && signal == SIGTSTP) stop_handler_->suspend();
      if (stop_handler_ && signal == SIGCONT) stop_handler_->resume();
    }
    // Also reaps the orphans that a container's first process adopts.
    int status = 0;
    for (pid_t pid = 0;
         (pid = waitpid(getpid() == 1 ? -1 : child, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
      if (pid != child) continue;
      child_stopped = WIFSTOPPED(status);
      ended = WIFEXITED(status) || WIFSIGNALED(status);
      outcome.wait_status = status;
    }
    take_reports(outcome);
    // The wrapper stops only if it was asked to as well. A program that was stopped alone will be continued
    // alone, which would leave the wrapper stopped.
    if (child_stopped && stop_request != 0) stop_by(std::exchange(stop_request, 0));
  }
  return outcome;
}

}  // namespace bulkhead::cli
