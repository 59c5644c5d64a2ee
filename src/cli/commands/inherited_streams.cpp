#include "cli/commands/inherited_streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/read.h"

namespace bulkhead::cli {
namespace {

bool has_a_reader(int fd) {
  struct stat file {};
  return fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

// False if that cannot be seen.
bool has_closed_stderr(pid_t program) {
  std::error_code error;
  const std::filesystem::path ours = std::filesystem::read_symlink("/proc/self/fd/2", error);
  if (std::filesystem::read_symlink("/proc/self", error) != std::to_string(getpid())) return false;
  // It may have put it aside for a while, and a process that is ending has none at all.
  bool has_any = false;
  std::filesystem::directory_iterator entry("/proc/" + std::to_string(program) + "/fd", error);
  for (const std::filesystem::directory_iterator end; !error && entry != end; entry.increment(error)) {
    if (std::filesystem::read_symlink(*entry, error) == ours || error) return false;
    has_any = true;
  }
  return has_any && !error;
}

}  // namespace

std::vector<int> inherited_streams() {
  std::vector<int> streams{STDIN_FILENO, STDOUT_FILENO};
  for (const std::filesystem::path& entry : os::list_folder("/proc/self/fd")) {
    // Ours are closed by an exec.
    const int fd = std::stoi(entry.filename());
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && has_a_reader(fd)) streams.push_back(fd);
  }
  return streams;
}

os::Timeout close_stderr_after(pid_t program) {
  if (!has_a_reader(STDERR_FILENO)) return std::nullopt;
  if (!has_closed_stderr(program)) return std::chrono::milliseconds(500);
  dup2(os::Fd(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDERR_FILENO);
  return std::nullopt;
}

}  // namespace bulkhead::cli
