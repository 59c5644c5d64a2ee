#include "protocol/control/processes.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "lease/holder.h"

namespace bulkhead::control {
namespace {

pid_t pid_in(const std::string& text) { return static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10)); }

}  // namespace

pid_t parent_of(pid_t pid) { return pid_in(lease::status_field(pid, "PPid")); }

bool is_under(pid_t pid, pid_t ancestor) {
  while (pid > 0 && pid != ancestor) pid = parent_of(pid);
  return pid > 0;
}

bool is_stopped(pid_t pid) { return lease::status_field(pid, "State").starts_with('T'); }

std::vector<pid_t> stopped_descendants() {
  std::vector<pid_t> stopped;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const pid_t pid = pid_in(entry.path().filename());
    if (pid > 0 && is_stopped(pid) && is_under(pid, getpid())) stopped.push_back(pid);
  }
  return stopped;
}

}  // namespace bulkhead::control
