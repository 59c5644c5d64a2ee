#include "busy_cores.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/os/fd.h"

namespace bulkhead::bench {
namespace {

[[noreturn]] void keep_busy(int core, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);  // It ended before the line above.
  cpu_set_t one{};
  CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, &one);
  for (volatile bool is_busy = true;;) static_cast<void>(is_busy);
}

}  // namespace

BusyCores::BusyCores() {
  cpu_set_t usable{};
  if (sched_getaffinity(0, sizeof usable, &usable) != 0) os::throw_errno("finding the usable cores");
  const pid_t parent = getpid();
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &usable)) continue;
    const pid_t child = fork();
    if (child < 0) os::throw_errno("starting a busy loop");
    if (child == 0) keep_busy(core, parent);
    children_.push_back(child);
  }
}

BusyCores::~BusyCores() {
  for (const pid_t child : children_) kill(child, SIGKILL);
  for (const pid_t child : children_) waitpid(child, nullptr, 0);
}

}  // namespace bulkhead::bench
