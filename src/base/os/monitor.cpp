#include "base/os/monitor.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>

#include "base/os/hidden_child.h"
#include "base/os/libraries.h"
#include "base/os/raw_clone.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace bulkhead::os::monitor {
namespace {

// A privileged monitor looks this often for what Linux would not let the program signal.
constexpr timespec kLookInterval{0, 100'000'000};
constexpr std::uint64_t kAwaited =
    std::uint64_t{1} << (SIGCHLD - 1) | std::uint64_t{1} << (kKillRequest - 1) |
    std::uint64_t{1} << (kDismissRequest - 1) | std::uint64_t{1} << (kLingerRequest - 1) |
    std::uint64_t{1} << (kBecomeRequest - 1);

BULKHEAD_BARE void close_from(int first) {
  constexpr long kCloseRange = 436;  // On every architecture. The headers of glibc 2.28's time lack it.
  if (syscall(kCloseRange, first, ~0U, 0) == 0) return;
  // Linux before 5.9, or a container that forbids the call. Its limit may be a billion descriptors.
  syscall(SYS_close, first);
  const long list = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY);
  if (list < 0) {
    rlimit limit{};
    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
    for (rlim_t fd = first; fd < limit.rlim_cur; ++fd) syscall(SYS_close, fd);
    return;
  }
  alignas(dirent64) char entries[4096];
  for (long size = 0; (size = syscall(SYS_getdents64, list, entries, sizeof entries)) > 0;) {
    for (long at = 0; at < size; at += reinterpret_cast<dirent64*>(entries + at)->d_reclen) {
      long fd = 0;
      for (const char* digit = entries + at + offsetof(dirent64, d_name); *digit >= '0'; ++digit)
        fd = fd * 10 + (*digit - '0');
      if (fd >= first && fd != list) syscall(SYS_close, fd);
    }
  }
  syscall(SYS_close, list);
}

// Returning to clone() would exit as a thread does. Under qemu-user that needs a lock, which is held for good
// in a child that was forked while another thread was starting.
template <int (*Body)(Plan*)>
BULKHEAD_BARE int run_and_exit(void* plan) {
  return static_cast<int>(syscall(SYS_exit_group, Body(static_cast<Plan*>(plan))));
}

BULKHEAD_BARE int run_child(Plan* plan) {
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  if (syscall(SYS_getppid) != plan->self) return 1;
  syscall(SYS_setpgid, 0, 0);
  syscall(SYS_close, STDIN_FILENO);
  syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
  syscall(SYS_dup3, plan->output >= 0 ? plan->output : STDIN_FILENO, STDOUT_FILENO, 0);
  syscall(SYS_dup3, plan->errors >= 0 ? plan->errors : STDIN_FILENO, STDERR_FILENO, 0);
  syscall(SYS_dup3, plan->socket, HiddenChild::kSocketDescriptor, 0);
  syscall(SYS_fcntl, HiddenChild::kSocketDescriptor, F_SETFD, 0);
  close_from(HiddenChild::kSocketDescriptor + 1);
  syscall(SYS_execve, plan->arguments[0], plan->arguments, plan->environment);
  plan->start_error = errno;
  return 1;
}

// Gives up all other capabilities. Returns whether it had any.
BULKHEAD_BARE bool keep_capabilities(std::uint32_t kept) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct had[2] = {};
  syscall(SYS_capget, &header, had);
  const __user_cap_data_struct left[2] = {{had[0].permitted & kept, had[0].permitted & kept, 0}, {}};
  syscall(SYS_capset, &header, left);
  return had[0].permitted != 0;
}

BULKHEAD_BARE void become(std::uint64_t user_and_group) {
  const auto user = static_cast<uid_t>(user_and_group >> 32);
  const auto group = static_cast<gid_t>(user_and_group);
  // A change of user stops core dumps of the memory, which is the program's.
  const bool may_dump = syscall(SYS_prctl, PR_GET_DUMPABLE, 0, 0, 0, 0) == 1;
  syscall(SYS_setgroups, 0, nullptr);
  syscall(SYS_setresgid, group, group, group);
  syscall(SYS_setresuid, user, user, user);
  keep_capabilities(0);
  if (may_dump) syscall(SYS_prctl, PR_SET_DUMPABLE, 1, 0, 0, 0);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, kDismissRequest, 0, 0, 0);
}

// Returns the child, or -1.
BULKHEAD_BARE int start_child(Plan* plan) {
  // This follows the thread that cloned us, which ends only with its process or an exec.
  syscall(SYS_prctl, PR_SET_PDEATHSIG, kDismissRequest, 0, 0, 0);
  if (syscall(SYS_getppid) != plan->parent) return -1;
  __atomic_store_n(&plan->thread, static_cast<int>(syscall(SYS_gettid)), __ATOMIC_SEQ_CST);
  const int child = raw_clone(run_and_exit<run_child>, plan->child_stack + Plan::kStackBytes,
                              CLONE_VM | CLONE_VFORK | SIGCHLD, plan);
  if (child < 0) plan->start_error = errno;
  syscall(SYS_chdir, "/");
  plan->is_privileged =
      keep_capabilities(1U << CAP_SETUID | 1U << CAP_SETGID) || syscall(SYS_getuid) != syscall(SYS_geteuid);
  return child;
}

// Returns the signal, or -1 if none came.
BULKHEAD_BARE long await_signal(const Plan* plan, const timespec* limit) {
  siginfo_t sent;
  if (limit == nullptr && plan->is_privileged) limit = &kLookInterval;
  const long signal = syscall(SYS_rt_sigtimedwait, &kAwaited, &sent, limit, sizeof kAwaited);
  if (signal == kBecomeRequest && sent.si_code == SI_QUEUE)
    become(reinterpret_cast<std::uint64_t>(sent.si_value.sival_ptr));
  return signal;
}

// Asked in a way that needs no permission. The watcher shares our errno, and sets none while we run.
BULKHEAD_BARE bool has_watcher_ended(const Plan* plan) {
  return syscall(SYS_tgkill, plan->parent, plan->parent_thread, 0) != 0 && errno == ESRCH;
}

BULKHEAD_BARE void watch(Plan* plan, int child) {
  const timespec* limit = nullptr;
  for (long signal = 0; syscall(SYS_wait4, child, &plan->wait_status, WNOHANG, nullptr) == 0;
       signal = await_signal(plan, limit)) {
    const int request = __atomic_load_n(&plan->request, __ATOMIC_SEQ_CST);
    if (request == kKillRequest || (signal < 0 && limit != nullptr)) syscall(SYS_kill, -child, SIGKILL);
    if (limit == nullptr && (request != 0 || signal == kDismissRequest || has_watcher_ended(plan))) {
      limit = &plan->grace;
      syscall(SYS_close, 0);
    }
    if (signal == kLingerRequest) limit = &plan->linger;
    // Staying would keep all the memory of a program that has ended.
    if (limit == &plan->linger && syscall(SYS_getppid) != plan->parent) return;
  }
}

// It outstays its child, because Linux sends SIGCHLD for any child of a process that has since called exec.
BULKHEAD_BARE void accompany(const Plan* plan, int child) {
  while (syscall(SYS_getppid) == plan->parent) {
    if (child > 0 && syscall(SYS_wait4, child, nullptr, WNOHANG, nullptr) != 0) child = 0;
    await_signal(plan, nullptr);
  }
  if (child > 0 && syscall(SYS_kill, child, SIGKILL) == 0) syscall(SYS_wait4, child, nullptr, 0, nullptr);
}

BULKHEAD_BARE int run_second_thread(Plan* plan) {
  const int child = start_child(plan);
  if (syscall(SYS_dup3, plan->kept_open, 0, 0) != 0) syscall(SYS_close, 0);
  close_from(1);
  if (plan->is_companion) {
    accompany(plan, child);
  } else if (child > 0) {
    watch(plan, child);
  }
  return 0;
}

BULKHEAD_BARE void set_up(Plan* plan) {
  const std::uint64_t all_signals = ~std::uint64_t{0};
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, nullptr, sizeof all_signals);
  syscall(SYS_prctl, PR_SET_NAME, plan->is_companion ? kCompanionsName : kName, 0, 0, 0);
  syscall(SYS_setpgid, 0, 0);
  // If the program ignores SIGCHLD, the kernel would discard the child's status.
  const std::uint64_t default_action[4] = {};
  syscall(SYS_rt_sigaction, SIGCHLD, default_action, nullptr, sizeof all_signals);
  plan->self = syscall(SYS_getpid);
}

BULKHEAD_BARE int run_first_thread(Plan* plan) {
  set_up(plan);
  if (raw_clone(run_and_exit<run_second_thread>, plan->second_stack + Plan::kStackBytes,
                CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM, plan) > 0)
    syscall(SYS_exit, 0);
  return run_second_thread(plan);
}

BULKHEAD_BARE int run_only_thread(Plan* plan) {
  set_up(plan);
  return run_second_thread(plan);
}

// Valgrind ends the program for a clone that it does not know, and qemu-user refuses it.
int clone_monitor(Plan& plan) {
  static const bool is_under_valgrind = find_symbol("_vgnU_freeres") != nullptr;
  plan.parent = getpid();
  plan.parent_thread = syscall(SYS_gettid);
  errno = EINVAL;
  if (is_under_valgrind) return -1;
  return raw_clone(run_and_exit<run_first_thread>, plan.first_stack + Plan::kStackBytes, CLONE_VM, &plan);
}

}  // namespace

int start_for_watcher(Plan& plan) {
  const int monitor = clone_monitor(plan);
  if (monitor >= 0 || errno != EINVAL) return monitor;
  // An ordinary forked child, which the program can notice.
  return raw_clone(run_and_exit<run_only_thread>, plan.first_stack + Plan::kStackBytes, SIGCHLD, &plan);
}

int start_for_companion(Plan& plan) {
  plan.is_companion = true;
  return clone_monitor(plan);
}

// Linux judges a signal by the user of the thread that it names, and the first thread's never changes.
void request(int monitor, Plan& plan, int signal) {
  __atomic_store_n(&plan.request, signal, __ATOMIC_SEQ_CST);
  if (const int thread = __atomic_load_n(&plan.thread, __ATOMIC_SEQ_CST); thread != 0)
    syscall(SYS_tgkill, monitor, thread, signal);
}

}  // namespace bulkhead::os::monitor
// NOLINTEND(modernize-avoid-c-arrays)
