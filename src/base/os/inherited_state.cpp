#include "base/os/inherited_state.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <string>
#include <string_view>

#include "base/os/read.h"

namespace bulkhead::os {

std::string inherited_state() {
  constexpr auto kFields =
      std::to_array<std::string_view>({"Umask", "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp",
                                       "Cpus_allowed", "Mems_allowed", "THP_enabled"});
  std::ostringstream state;
  std::istringstream status(read_file("/proc/thread-self/status"));
  for (std::string line; std::getline(status, line);) {
    if (std::ranges::any_of(kFields, [&](std::string_view field) { return line.starts_with(field); }))
      state << line << '\n';
  }
  // Not the number of open files, which every JVM raises.
  for (const auto resource : {RLIMIT_AS, RLIMIT_CORE, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_MEMLOCK,
                              RLIMIT_NPROC, RLIMIT_STACK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    state << limit.rlim_cur << ' ';
  }
  for (const char* path : {".", "/", "/proc/self/ns/ipc", "/proc/self/ns/mnt", "/proc/self/ns/net",
                           "/proc/self/ns/pid_for_children", "/proc/self/ns/uts", "/proc/self/ns/user"}) {
    struct stat file {};
    stat(path, &file);
    state << file.st_dev << ':' << file.st_ino << ' ';
  }
  int memory_policy = 0;
  syscall(SYS_get_mempolicy, &memory_policy, nullptr, 0, nullptr, 0);
  state << memory_policy << ' ' << getpriority(PRIO_PROCESS, 0) << ' ' << sched_getscheduler(0) << '\n';
  for (const char* file : {"/proc/self/cgroup", "/proc/self/oom_score_adj", "/proc/self/personality"})
    state << read_file(file);
  return state.str();
}

}  // namespace bulkhead::os
