#include "base/os/child_process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/argv.h"
#include "base/os/fd.h"
#include "base/os/raw_clone.h"
#include "base/os/socket.h"

namespace bulkhead::os {
namespace {

// What a child shares with the thread that waits for its exec.
struct Spawn {
  char* const* arguments;
  char* const* environment;
  const char* folder;
  int input, output, errors;
  sigset_t mask;
  int error;
};

BULKHEAD_BARE bool redirect(int from, int to) { return from == to || syscall(SYS_dup3, from, to, 0) == to; }

// As posix_spawn() does it, which cannot change the folder before glibc 2.29.
BULKHEAD_BARE int exec_spawn(void* shared) {
  Spawn& spawn = *static_cast<Spawn*>(shared);
  constexpr std::size_t kMaskBytes = sizeof(std::uint64_t);
  // A handler would run on the parent's memory.
  for (int signal = 1; signal < NSIG; ++signal) {
    void (*action[4])(int) = {};  // NOLINT(modernize-avoid-c-arrays): the kernel's, with the handler first.
    syscall(SYS_rt_sigaction, signal, nullptr, action, kMaskBytes);
    if (action[0] != SIG_IGN) action[0] = SIG_DFL;
    syscall(SYS_rt_sigaction, signal, action, nullptr, kMaskBytes);
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &spawn.mask, nullptr, kMaskBytes);
  if (redirect(spawn.input, STDIN_FILENO) && redirect(spawn.output, STDOUT_FILENO) &&
      redirect(spawn.errors, STDERR_FILENO) &&
      (*spawn.folder == '\0' || syscall(SYS_chdir, spawn.folder) == 0))
    execvpe(spawn.arguments[0], spawn.arguments, spawn.environment);
  spawn.error = errno;
  return static_cast<int>(syscall(SYS_exit_group, 127));
}

}  // namespace

ChildProcess::ChildProcess(const Command& command, const std::string& doing) {
  const std::vector<char*> arguments = null_terminated(command.arguments);
  const std::vector<char*> environment = null_terminated(command.environment);
  const Fd null = Fd::checked(open("/dev/null", O_RDWR | O_CLOEXEC), doing);
  const auto or_null = [&](int fd) { return fd >= 0 ? fd : null.get(); };
  Spawn spawn{arguments.data(),       environment.data(),      command.folder.c_str(),
              or_null(command.input), or_null(command.output), or_null(command.errors)};
  std::vector<char> stack(std::size_t{64} << 10);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &spawn.mask);
  pid_ = raw_clone(exec_spawn, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn);
  if (pid_ < 0) spawn.error = errno;
  if (pid_ > 0 && spawn.error != 0) waitpid(pid_, nullptr, 0);
  pthread_sigmask(SIG_SETMASK, &spawn.mask, nullptr);
  errno = spawn.error;
  if (spawn.error != 0) throw_errno(doing);
}

ChildProcess::ChildProcess(const std::function<int(int)>& body, const std::string& doing) {
  auto [ours, theirs] = socket_pair(doing);
  channel_ = std::move(ours);
  const int kept_open = theirs.release();
  pid_ = fork();
  if (pid_ == 0) _exit(body(kept_open));
  close(kept_open);
  if (pid_ < 0) throw_errno(doing);
}

ChildProcess::~ChildProcess() {
  if (wait_status()) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

std::optional<int> ChildProcess::wait_status() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
  return status_;
}

}  // namespace bulkhead::os
