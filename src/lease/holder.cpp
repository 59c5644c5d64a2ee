#include "lease/holder.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "base/os/processes.h"
#include "base/os/read.h"
#include "base/os/text.h"
#include "lease/record.h"
#include "lease/table.h"

namespace bulkhead::lease {
namespace {

template <typename Clock>
std::int64_t milliseconds_on() {
  return std::chrono::floor<std::chrono::milliseconds>(Clock::now().time_since_epoch()).count();
}

std::uint64_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace

std::int64_t unix_milliseconds() { return milliseconds_on<std::chrono::system_clock>(); }
std::int64_t monotonic_milliseconds() { return milliseconds_on<std::chrono::steady_clock>(); }

bool is_known_to_have_ended(const Record& record) {
  return record.pid > 0 && record.pid_namespace == own_pid_namespace() && os::has_ended(record.pid);
}

std::string command_of(int pid) {
  return fmt::to_string(fmt::join(os::command_line(std::to_string(pid)), " "));
}

void set_process_identity(Record& record) {
  record.pid = getpid();
  record.uid = getuid();
  record.pid_namespace = own_pid_namespace();
  record.command.assign(fmt::to_string(fmt::join(os::command_line(), " ")));
}

std::string user_name(std::uint32_t uid) {
  std::string number = std::to_string(uid);
  for (const std::string& line : os::split(os::read_file("/etc/passwd"), '\n')) {
    const std::vector<std::string> fields = os::split(line, ':');
    if (fields.size() > 2 && fields[2] == number) return fields[0];
  }
  return number;
}

std::string describe(const Record& record) {
  constexpr std::size_t kLongest = 80;
  std::string command = record.command.get();
  if (command.size() > kLongest) command.replace(kLongest - 3, std::string::npos, "...");
  return fmt::format("pid {} ({}: {})", record.pid, user_name(record.uid), command);
}

bool looks_stuck(const Record& record) {
  if (record.purpose == Purpose::kJob || record.holding == 0 || record.pid <= 0) return false;
  if (record.pid_namespace != own_pid_namespace()) return false;
  return record.answer.leaving != 0 || os::has_ended(record.pid);
}

std::vector<Entry> stuck_entries(const Table& table) {
  std::vector<Entry> suspects = table.entries();
  std::erase_if(suspects, [](const Entry& entry) { return !looks_stuck(entry.record); });
  if (suspects.empty()) return suspects;
  std::this_thread::sleep_for(std::chrono::milliseconds(1500));
  const std::vector<Entry> remaining = table.entries();
  const auto ticket_of = [](const Entry& entry) { return entry.record.ticket; };
  std::erase_if(suspects, [&](const Entry& entry) {
    return std::ranges::count(remaining, entry.record.ticket, ticket_of) == 0;
  });
  return suspects;
}

}  // namespace bulkhead::lease
