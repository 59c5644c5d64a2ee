#include "support/workers.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>

#include "support/process.h"

namespace bulkhead::test {

std::string process_status(pid_t pid, const std::string& field) {
  const std::string status = '\n' + read_file("/proc/" + std::to_string(pid) + "/status");
  const std::size_t line = status.find('\n' + field + ':');
  if (line == std::string::npos) return {};
  const std::size_t value = status.find_first_not_of(" \t", line + field.size() + 2);
  return status.substr(value, status.find('\n', value) - value);
}

bool alive(pid_t pid) {
  const std::string state = process_status(pid, "State");
  // A monitor's first thread has ended.
  return !state.empty() && state[0] != 'X' && (state[0] != 'Z' || process_status(pid, "Threads") > "1");
}

bool all_end(const std::vector<pid_t>& processes) {
  return eventually([&] { return std::none_of(processes.begin(), processes.end(), alive); });
}

std::vector<pid_t> descendants(pid_t ancestor) {
  std::multimap<std::string, pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name[0]) == 0) continue;
    const pid_t pid = std::stoi(name);
    children.emplace(process_status(pid, "PPid"), pid);
  }
  std::vector<pid_t> found{ancestor};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const auto [first, last] = children.equal_range(std::to_string(found[next]));
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  std::erase_if(found, [&](pid_t pid) { return pid == ancestor || !alive(pid); });
  return found;
}

std::vector<pid_t> workers(pid_t program) {
  std::vector<pid_t> found = descendants(program);
  std::erase_if(found, [](pid_t pid) { return process_status(pid, "Name") != "bulkhead-worker"; });
  return found;
}

pid_t worker_that_ran(const std::string& name, pid_t program) {
  for (const pid_t pid : workers(program)) {
    const std::string maps = read_file("/proc/" + std::to_string(pid) + "/maps");
    if (maps.find('/' + name + ".so") != std::string::npos) return pid;
  }
  throw std::runtime_error("no worker has run " + name);
}

void kill_workers() {
  const std::vector<pid_t> killed = signal_workers();
  if (killed.empty() || !all_end(killed)) throw std::runtime_error("could not kill a worker");
}

std::vector<pid_t> signal_workers(int signal, pid_t program) {
  std::vector<pid_t> reached;
  for (const pid_t pid : workers(program)) {
    if (kill(pid, signal) == 0) reached.push_back(pid);
  }
  return reached;
}

}  // namespace bulkhead::test
