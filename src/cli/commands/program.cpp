#include "cli/commands/program.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/text.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "cli/commands/installation.h"
#include "client/supervisor/early_start.h"

namespace bulkhead::cli {
namespace {

[[noreturn]] void refuse_program(std::string_view name, int error) {
  if (error == ENOENT || error == ENOTDIR) {
    throw Failure(
        127, fmt::format("cannot find the program '{}' (or its interpreter); check its name and PATH", name));
  }
  throw Failure(126,
                fmt::format("cannot run '{}' ({}); name an executable file", name, std::strerror(error)));
}

}  // namespace

std::filesystem::path require_program(const char* name) {
  if (std::strchr(name, '/') != nullptr) {
    if (access(name, X_OK) != 0) refuse_program(name, errno);
    return name;
  }
  // "." covers PATH's empty items, which split() drops. This check is lenient: execvp makes the real one.
  for (const std::string& folder : os::split(settings::variable_value("PATH") + ":/bin:/usr/bin:.", ':')) {
    std::filesystem::path file = std::filesystem::path(folder) / name;
    if (access(file.c_str(), F_OK) == 0) return file;
  }
  refuse_program(name, ENOENT);
}

void exec_program(std::span<char*> program) {
  use_installed_workers();  // The program borrows early workers only if it would start the same.
  supervisor::start_early("/proc/self/exe", std::vector<std::string>(program.begin(), program.end()));
  execvp(program.front(), program.data());
  refuse_program(program.front(), errno);
}

void exit_like(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int number = WTERMSIG(wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // Our core dump would overwrite the program's.
  signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  _exit(128 + number);  // A container's first process cannot signal itself.
}

}  // namespace bulkhead::cli
