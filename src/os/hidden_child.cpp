#include "os/hidden_child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "os/argv.h"
#include "os/environment.h"
#include "os/fd.h"
#include "os/mapping.h"
#include "os/mutex.h"
#include "os/read.h"
#include "os/symbol.h"
#include "os/thread.h"

// clone() under the name that sanitizers leave alone: they would take our clones for forks.
extern "C" int raw_clone(int (*body)(void*), void* stack, int flags, void* argument, ...) __asm__("__clone");

// For code that runs in another process on the watcher thread's memory. It may only make system calls.
#define BULKHEAD_BARE __attribute__((no_sanitize("address", "thread", "undefined")))

namespace bulkhead::os {
namespace {

// Real-time signals, which no `pkill -f` meant for the program would send.
constexpr int kKillRequest = 60;
constexpr int kDismissRequest = 61;
constexpr int kLingerRequest = 62;
constexpr const char* kMonitorName = "bulkhead-watch";
constexpr const char* kCompanionMonitorName = "bulkhead-early";
constexpr std::size_t kCloneStackBytes = std::size_t{32} << 10;

// What the watcher shares with the monitor. Plain arrays, since BULKHEAD_BARE code calls no function.
// NOLINTBEGIN(modernize-avoid-c-arrays)
struct Plan {
  char** arguments = nullptr;
  char** environment = nullptr;
  int output = -1;
  int socket = -1;
  int kept_open = -1;
  timespec grace{};
  timespec linger{HiddenChild::kLongestLinger.count(), 0};
  long parent = 0;
  long monitor = 0;
  int start_error = 0;
  int wait_status = SIGKILL;  // Stands if the monitor itself is killed.
  alignas(16) char monitor_stack[kCloneStackBytes];
  alignas(16) char child_stack[kCloneStackBytes];
};
// NOLINTEND(modernize-avoid-c-arrays)

BULKHEAD_BARE void close_from(int first) {
  constexpr long kCloseRange = 436;  // On every architecture. The headers of glibc 2.28's time lack it.
  if (syscall(kCloseRange, first, ~0U, 0) == 0) return;
  rlimit limit{};  // Linux before 5.9.
  syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  for (rlim_t fd = first; fd < limit.rlim_cur; ++fd) syscall(SYS_close, fd);
}

// Returning to clone() would exit as a thread does. Under qemu-user that needs a lock, which is held for good
// in a child that was forked while another thread was starting.
template <int (*Body)(Plan*)>
BULKHEAD_BARE int run_and_exit(void* plan) {
  return static_cast<int>(syscall(SYS_exit_group, Body(static_cast<Plan*>(plan))));
}

BULKHEAD_BARE int run_child(Plan* plan) {
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  if (syscall(SYS_getppid) != plan->monitor) return 1;
  syscall(SYS_setpgid, 0, 0);
  syscall(SYS_dup3, plan->output, STDOUT_FILENO, 0);
  syscall(SYS_dup3, plan->socket, HiddenChild::kSocketDescriptor, 0);
  syscall(SYS_fcntl, HiddenChild::kSocketDescriptor, F_SETFD, 0);
  close_from(HiddenChild::kSocketDescriptor + 1);
  syscall(SYS_close, STDIN_FILENO);
  syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
  if (syscall(SYS_fcntl, STDERR_FILENO, F_GETFD) != 0) syscall(SYS_dup3, STDIN_FILENO, STDERR_FILENO, 0);
  syscall(SYS_execve, plan->arguments[0], plan->arguments, plan->environment);
  plan->start_error = errno;
  return 1;
}

// Makes this process a monitor. Returns its child, or -1.
BULKHEAD_BARE int start_child(Plan* plan, const char* monitor_name) {
  const std::uint64_t all_signals = ~std::uint64_t{0};
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, nullptr, sizeof all_signals);
  // This follows the thread that cloned us: the watcher, which ends only with its process or an exec.
  syscall(SYS_prctl, PR_SET_PDEATHSIG, kDismissRequest, 0, 0, 0);
  if (syscall(SYS_getppid) != plan->parent) return -1;
  syscall(SYS_prctl, PR_SET_NAME, monitor_name, 0, 0, 0);
  syscall(SYS_setpgid, 0, 0);
  // If the program ignores SIGCHLD, the kernel would discard the child's status.
  const std::uint64_t default_action[4] = {};  // NOLINT(modernize-avoid-c-arrays)
  syscall(SYS_rt_sigaction, SIGCHLD, default_action, nullptr, sizeof all_signals);

  plan->monitor = syscall(SYS_getpid);
  const int child = raw_clone(run_and_exit<run_child>, plan->child_stack + kCloneStackBytes,
                              CLONE_VM | CLONE_VFORK | SIGCHLD, plan);
  if (child < 0) plan->start_error = errno;
  if (syscall(SYS_dup3, plan->kept_open, 0, 0) != 0) syscall(SYS_close, 0);
  close_from(1);
  return child;
}

BULKHEAD_BARE int run_monitor(Plan* plan) {
  const int child = start_child(plan, kMonitorName);
  if (child < 0) return 1;
  const std::uint64_t awaited = std::uint64_t{1} << (SIGCHLD - 1) | std::uint64_t{1} << (kKillRequest - 1) |
                                std::uint64_t{1} << (kDismissRequest - 1) |
                                std::uint64_t{1} << (kLingerRequest - 1);
  const timespec* limit = nullptr;
  while (syscall(SYS_wait4, child, &plan->wait_status, WNOHANG, nullptr) == 0) {
    const long signal = syscall(SYS_rt_sigtimedwait, &awaited, nullptr, limit, sizeof awaited);
    if (signal == kDismissRequest && limit == nullptr) {
      limit = &plan->grace;
      syscall(SYS_close, 0);
    }
    if (signal == kLingerRequest) limit = &plan->linger;
    // Staying would keep all the memory of a program that has ended.
    if (limit == &plan->linger && syscall(SYS_getppid) != plan->parent) break;
    if (signal == kKillRequest || (signal < 0 && limit != nullptr)) syscall(SYS_kill, -child, SIGKILL);
  }
  return 0;
}

// It outstays its child, because Linux sends SIGCHLD for any child of a process that has since called exec.
BULKHEAD_BARE int run_companion_monitor(Plan* plan) {
  int child = start_child(plan, kCompanionMonitorName);
  const std::uint64_t awaited = std::uint64_t{1} << (SIGCHLD - 1) | std::uint64_t{1} << (kDismissRequest - 1);
  while (syscall(SYS_getppid) == plan->parent) {
    if (child > 0 && syscall(SYS_wait4, child, nullptr, WNOHANG, nullptr) != 0) child = 0;
    syscall(SYS_rt_sigtimedwait, &awaited, nullptr, nullptr, sizeof awaited);
  }
  if (child > 0 && syscall(SYS_kill, child, SIGKILL) == 0) syscall(SYS_wait4, child, nullptr, 0, nullptr);
  return 0;
}

bool is_under_valgrind() {
  static const bool is_under = find_symbol("_vgnU_freeres") != nullptr;
  return is_under;
}

// The monitor shares the Plan even where it cannot share the rest.
struct SharedPlan {
  SharedPlan() : memory(Mapping::anonymous_shared(sizeof(Plan))), plan(*new (memory.data()) Plan) {}
  Mapping memory;
  Plan& plan;
};

// Valgrind ends the program for a clone that it does not know, and qemu-user refuses it. There the monitor is
// an ordinary forked child, which the program can notice.
int start_monitor(Plan& plan) {
  char* const stack = plan.monitor_stack + kCloneStackBytes;
  if (!is_under_valgrind()) {
    const int monitor = raw_clone(run_and_exit<run_monitor>, stack, CLONE_VM, &plan);
    if (monitor >= 0 || errno != EINVAL) return monitor;
  }
  return raw_clone(run_and_exit<run_monitor>, stack, SIGCHLD, &plan);
}

// An exec ends the watchers, and leaves their monitors as children that wait() cannot reap.
class InheritedMonitors {
 public:
  InheritedMonitors() {
    siginfo_t ignored{};
    if (waitid(P_ALL, 0, &ignored, static_cast<int>(WEXITED | WNOHANG | WNOWAIT | __WCLONE)) != 0) return;
    const std::string self = "\nPPid:\t" + std::to_string(getpid()) + '\n';
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
         entry.increment(error)) {
      const auto pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
      const std::string status = pid > 0 ? read_file(entry->path() / "status") : "";
      if (status.starts_with(std::string("Name:\t") + kMonitorName + '\n') &&
          status.find(self) != std::string::npos)
        start_thread("bulkhead-reap", [pid] { waitpid(pid, nullptr, static_cast<int>(__WCLONE)); });
    }
  }
};

}  // namespace

class HiddenChild::Watcher {
 public:
  Ending run(Command& command) {
    std::vector<char*> arguments = null_terminated(command.arguments);
    std::vector<char*> environment = null_terminated(command.environment);
    plan_.arguments = arguments.data();
    plan_.environment = environment.data();
    plan_.output = command.output.get();
    plan_.socket = command.socket.get();
    plan_.kept_open = command.kept_open.get();
    plan_.grace = {command.grace.count(), 0};
    plan_.parent = getpid();
    const int monitor = start_monitor(plan_);
    if (monitor < 0) return {.start_error = errno};
    command.output.reset();
    command.socket.reset();
    command.kept_open.reset();

    set_monitor(monitor);
    // Left unreaped at first, so that its id is not reused while request() may still signal it.
    siginfo_t ignored{};
    waitid(P_PID, monitor, &ignored, WEXITED | WNOWAIT | __WALL);
    set_monitor(0);
    waitpid(monitor, nullptr, __WALL);

    if (plan_.start_error != 0) return {.start_error = plan_.start_error};
    if (WIFSIGNALED(plan_.wait_status)) return {.signal = WTERMSIG(plan_.wait_status)};
    return {.exit_status = WEXITSTATUS(plan_.wait_status)};
  }

  void request(int signal) {
    const MutexLock lock(mutex_);
    if (request_ == kKillRequest) return;
    request_ = signal;
    deliver();
  }

 private:
  void set_monitor(int monitor) {
    const MutexLock lock(mutex_);
    monitor_ = monitor;
    deliver();
  }

  void deliver() const REQUIRES(mutex_) {
    if (monitor_ != 0 && request_ != 0) ::kill(monitor_, request_);
  }

  SharedPlan shared_;
  Plan& plan_ = shared_.plan;
  Mutex mutex_;
  int monitor_ GUARDED_BY(mutex_) = 0;
  int request_ GUARDED_BY(mutex_) = 0;
};

HiddenChild::HiddenChild(Command command, std::function<void(Ending)> on_end)
    : watcher_(std::make_shared<Watcher>()) {
  per_process<InheritedMonitors>();  // Before there is any monitor of our own.
  start_thread("bulkhead-reap", [watcher = watcher_, to_run = std::make_shared<Command>(std::move(command)),
                                 tell = std::move(on_end)] { tell(watcher->run(*to_run)); });
}

void HiddenChild::kill() { watcher_->request(kKillRequest); }

void HiddenChild::dismiss() { watcher_->request(kDismissRequest); }

void HiddenChild::linger() {
  alarm(kLongestLinger.count());
  const pid_t monitor = getppid();
  prctl(PR_SET_PDEATHSIG, 0);
  ::kill(monitor, kLingerRequest);
}

void start_companion(std::vector<std::string> arguments, const Fd& socket) {
  struct Companion {
    std::vector<std::string> arguments;
    std::vector<std::string> environment = os::environment();
    std::vector<char*> argument_list = null_terminated(arguments);
    std::vector<char*> environment_list = null_terminated(environment);
    Plan plan;
  };
  static std::atomic<Companion*> companion{nullptr};  // The monitor runs on it for good.
  if (is_under_valgrind()) return;
  const Fd nowhere = Fd::checked(open("/dev/null", O_WRONLY | O_CLOEXEC), "opening /dev/null");
  Companion& made = *(companion = new Companion{std::move(arguments)});
  made.plan.arguments = made.argument_list.data();
  made.plan.environment = made.environment_list.data();
  made.plan.output = nowhere.get();
  made.plan.socket = socket.get();
  made.plan.parent = getpid();
  if (raw_clone(run_and_exit<run_companion_monitor>, made.plan.monitor_stack + kCloneStackBytes, CLONE_VM,
                &made.plan) < 0)
    throw_errno("starting a companion process");
}

}  // namespace bulkhead::os
