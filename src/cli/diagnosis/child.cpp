#include "cli/diagnosis/child.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "base/os/argv.h"
#include "base/os/fd.h"

namespace bulkhead::diagnosis {
namespace {

bool redirect(int from, int to) { return dup2(from, to) == to && fcntl(to, F_SETFD, 0) == 0; }

// Runs between fork and exec, so it may only make system calls.
bool set_up(const Child::Plan& plan) {
  return (plan.input < 0 || redirect(plan.input, STDIN_FILENO)) &&
         (plan.keeps_stdout || redirect(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO)) &&
         redirect(open(plan.errors.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                  STDERR_FILENO) &&
         chdir(plan.folder.c_str()) == 0;
}

}  // namespace

Child::Child(const Plan& plan) {
  (void)std::signal(SIGCHLD, SIG_DFL);  // An ignored SIGCHLD would discard the child's status.
  const std::vector<char*> command = os::null_terminated(plan.command);
  const std::vector<char*> environment = os::null_terminated(plan.environment);
  // posix_spawn can change the folder only from glibc 2.29 on.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) os::throw_errno("starting " + plan.command[0]);
  const os::Fd from_child(ends[0]);
  os::Fd to_parent(ends[1]);
  // Not fork(), whose handlers close every os::Fd in the child.
  pid_ = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (pid_ < 0) os::throw_errno("starting " + plan.command[0]);
  if (pid_ == 0) {
    if (set_up(plan)) execvpe(command[0], command.data(), environment.data());
    const int error = errno;
    _exit(write(ends[1], &error, sizeof error) > 0 ? 1 : 2);
  }
  to_parent.reset();
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(from_child.get(), &error, sizeof error)) <= 0) return;
  waitpid(pid_, nullptr, 0);
  throw std::system_error(error, std::generic_category(), "cannot run " + plan.command[0]);
}

Child::~Child() {
  if (wait_status()) return;
  kill(pid_, SIGKILL);
  while (!wait_status()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::optional<int> Child::wait_status() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
  return status_;
}

}  // namespace bulkhead::diagnosis
