#include "cli/commands/group_signal_detector.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <span>
#include <vector>
#include "base/os/fd.h"
#include "cli/commands/inherited_streams.h"

namespace bulkhead::cli {
namespace {

[[noreturn]] void answer_until_closed(int channel) {
  for (int number = 0; recv(channel, &number, sizeof number, 0) == sizeof number;) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    const timespec now{};
    const char got = sigtimedwait(&only, nullptr, &now) == number ? 1 : 0;
    send(channel, &got, 1, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

GroupSignalDetector::GroupSignalDetector(std::span<char*> program) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    os::throw_errno("cannot start the program");
  channel_ = os::Fd(ends[0]);
  const int far_end = os::Fd(ends[1]).release();
  const std::vector<int> streams = inherited_streams();
  pid_ = fork();
  if (pid_ == 0) {
    // Hides the name "bulkhead". Otherwise a signal sent by that name would reach both the wrapper and this
    // helper, look like one sent to the group, and not be forwarded.
    prctl(PR_SET_NAME, "signal-witness");
    std::fill(program_invocation_name, program.front() - 1, ' ');
    std::ranges::for_each(streams, close);
    close(STDERR_FILENO);
    answer_until_closed(far_end);
  }
  close(far_end);
  if (pid_ < 0) os::throw_errno("cannot start the program");
}

GroupSignalDetector::~GroupSignalDetector() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool GroupSignalDetector::group_received(int signal) const {
  // After a SIGSTOP of the whole group, only the wrapper may have been continued.
  siginfo_t stopped{};
  if (waitid(P_PID, pid_, &stopped, WSTOPPED | WNOHANG) == 0 && stopped.si_pid != 0) {
    kill(pid_, SIGCONT);
    ask(SIGCONT);
  }
  return ask(signal);
}

bool GroupSignalDetector::ask(int signal) const {
  char got = 0;
  return send(channel_.get(), &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
         recv(channel_.get(), &got, 1, 0) == 1 && got != 0;
}

}  // namespace bulkhead::cli
