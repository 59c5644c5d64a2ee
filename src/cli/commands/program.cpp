#include "cli/commands/program.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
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
    if (const std::string here = fmt::format("./{}", name);
        name.find('/') == std::string_view::npos && !is_program(std::string(name)) && is_program(here))
      throw Failure(127, fmt::format("cannot find the program '{}' in PATH; did you mean {}?", name, here));
    throw Failure(
        127, fmt::format("cannot find the program '{}' (or its interpreter); check its name and PATH", name));
  }
  throw Failure(126,
                fmt::format("cannot run '{}' ({}); name an executable file", name, std::strerror(error)));
}

}  // namespace

bool is_program(const std::string& name) {
  const auto can_run = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return can_run(name);
  // An empty item of PATH means the working directory, and split() would drop it.
  const std::string path = ':' + settings::variable_value("PATH") + ':';
  if (path.find("::") != std::string::npos && can_run(name)) return true;
  return std::ranges::any_of(os::split(path, ':'),
                             [&](const std::string& folder) { return can_run(folder + '/' + name); });
}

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
