#include "cli/commands/group_signal_detector.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <functional>
#include <span>

namespace bulkhead::cli {
namespace {

int witness_signals(std::span<char*> program, std::span<const int> streams, int channel) {
  // Hides the name "bulkhead". Otherwise a signal sent by that name would reach both the wrapper and this
  // helper, look like one sent to the group, and not be forwarded.
  prctl(PR_SET_NAME, "signal-witness");
  std::fill(program_invocation_name, program.front() - 1, ' ');
  std::ranges::for_each(streams, close);
  close(STDERR_FILENO);
  for (int number = 0; recv(channel, &number, sizeof number, 0) == sizeof number;) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    const timespec now{};
    const char got = sigtimedwait(&only, nullptr, &now) == number ? 1 : 0;
    send(channel, &got, 1, MSG_NOSIGNAL);
  }
  return 0;
}

}  // namespace

GroupSignalDetector::GroupSignalDetector(std::span<char*> program, std::span<const int> streams)
    : helper_(std::bind_front(witness_signals, program, streams), "cannot start the program") {}

bool GroupSignalDetector::group_received(int signal) const {
  // After a SIGSTOP of the whole group, only the wrapper may have been continued.
  siginfo_t stopped{};
  if (waitid(P_PID, helper_.pid(), &stopped, WSTOPPED | WNOHANG) == 0 && stopped.si_pid != 0) {
    kill(helper_.pid(), SIGCONT);
    ask(SIGCONT);
  }
  return ask(signal);
}

bool GroupSignalDetector::ask(int signal) const {
  const int channel = helper_.channel().get();
  char got = 0;
  return send(channel, &signal, sizeof signal, MSG_NOSIGNAL) > 0 && recv(channel, &got, 1, 0) == 1 &&
         got != 0;
}

}  // namespace bulkhead::cli
