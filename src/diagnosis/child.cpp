#include "diagnosis/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "os/argv.h"

namespace bulkhead::diagnosis {

Child::Child(const Plan& plan) {
  (void)std::signal(SIGCHLD, SIG_DFL);  // An ignored SIGCHLD would discard the child's status.
  const std::vector<char*> command = os::null_terminated(plan.command);
  const std::vector<char*> environment = os::null_terminated(plan.environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, plan.input, STDIN_FILENO);
  if (!plan.keeps_stdout) posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, plan.errors.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_addchdir_np(&actions, plan.folder.c_str());
  const int error = posix_spawnp(&pid_, command[0], &actions, nullptr, command.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + plan.command[0]);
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
