#include "base/os/processes.h"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "base/os/read.h"

namespace bulkhead::os {
namespace {

pid_t pid_in(const std::string& text) { return static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10)); }

}  // namespace

std::vector<pid_t> all_processes() {
  std::vector<pid_t> all;
  for (const std::filesystem::path& entry : list_folder("/proc")) {
    if (const pid_t pid = pid_in(entry.filename()); pid > 0) all.push_back(pid);
  }
  return all;
}

std::string process_status(pid_t pid, const std::string& name) {
  return status_field(read_file("/proc/" + std::to_string(pid) + "/status"), name);
}

bool has_ended(pid_t pid) {
  return (kill(pid, 0) != 0 && errno == ESRCH) || process_status(pid, "State").starts_with('Z');
}

bool is_stopped(pid_t pid) { return process_status(pid, "State").starts_with('T'); }

pid_t parent_of(pid_t pid) { return pid_in(process_status(pid, "PPid")); }

bool is_under(pid_t pid, pid_t ancestor) {
  while (pid > 0 && pid != ancestor) pid = parent_of(pid);
  return pid > 0;
}

}  // namespace bulkhead::os
