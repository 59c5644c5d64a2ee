#include "base/os/hidden_child.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/argv.h"
#include "base/os/environment.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/os/monitor.h"
#include "base/os/mutex.h"
#include "base/os/processes.h"
#include "base/os/thread.h"

namespace bulkhead::os {
namespace {

using monitor::Plan;

std::atomic<bool> is_lingering{false};

// Reaps the monitors that this process had before an exec. An exec ends the watchers, and leaves their
// monitors as children that a plain wait() cannot reap.
class InheritedMonitors {
 public:
  InheritedMonitors() {
    siginfo_t ignored{};
    if (waitid(P_ALL, 0, &ignored, static_cast<int>(WEXITED | WNOHANG | WNOWAIT | __WCLONE)) != 0) return;
    for (const pid_t pid : all_processes()) {
      if (parent_of(pid) == getpid() && process_status(pid, "Name") == monitor::kName)
        start_thread("bulkhead-reap", [pid] { waitpid(pid, nullptr, static_cast<int>(__WCLONE)); });
    }
  }
};

}  // namespace

// Starts a hidden child's monitor, passes requests to it, and waits on a thread of its own for the child's
// end.
class HiddenChild::Watcher {
 public:
  Ending run(Command& command) {
    std::vector<char*> arguments = null_terminated(command.arguments);
    std::vector<char*> environment = null_terminated(command.environment);
    plan_.arguments = arguments.data();
    plan_.environment = environment.data();
    plan_.output = command.output.get();
    plan_.errors = command.errors.get();
    plan_.socket = command.socket.get();
    plan_.kept_open = command.kept_open.get();
    plan_.grace = {command.grace.count(), 0};
    plan_.linger = {kLongestLinger.count(), 0};
    const int monitor = monitor::start_for_watcher(plan_);
    if (monitor < 0) return {.start_error = errno};
    command.output.reset();
    command.errors.reset();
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
    if (request_ == monitor::kKillRequest) return;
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
    if (monitor_ != 0 && request_ != 0) monitor::request(monitor_, plan_, request_);
  }

  // The monitor shares the Plan even where it cannot share the rest.
  Mapping memory_ = Mapping::anonymous_shared(sizeof(Plan));
  Plan& plan_ = *new (memory_.data()) Plan;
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

void HiddenChild::kill() { watcher_->request(monitor::kKillRequest); }

void HiddenChild::dismiss() { watcher_->request(monitor::kDismissRequest); }

void HiddenChild::linger() {
  is_lingering = true;
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGALRM, SIGTERM}) {
    static_cast<void>(std::signal(signal, SIG_DFL));
    sigaddset(&endings, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &endings, nullptr);
  alarm(kLongestLinger.count());
  const pid_t parent = getppid();
  prctl(PR_SET_PDEATHSIG, 0);
  ::kill(parent, monitor::kLingerRequest);
}

void HiddenChild::end_with_monitor() {
  if (!is_lingering && syscall(SYS_gettid) == getpid()) prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void HiddenChild::have_monitor_become(uid_t user, gid_t group) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const sigval both{.sival_ptr = reinterpret_cast<void*>(std::uint64_t{user} << 32 | group)};
  if (!is_lingering) sigqueue(getppid(), monitor::kBecomeRequest, both);
}

bool HiddenChild::stands_between(std::string_view name) {
  return name == monitor::kName || name == monitor::kCompanionsName || name == kCompanionName;
}

void start_companion(std::vector<std::string> arguments, const Fd& socket) {
  // Keeps a companion's arguments and plan alive for its monitor, which shares this memory.
  struct Companion {
    std::vector<std::string> arguments;
    std::vector<std::string> environment = os::environment();
    std::vector<char*> argument_list = null_terminated(arguments);
    std::vector<char*> environment_list = null_terminated(environment);
    Plan plan;
  };
  static std::atomic<Companion*> companion{nullptr};  // The monitor runs on it for good.
  Companion& made = *(companion = new Companion{std::move(arguments)});
  made.plan.arguments = made.argument_list.data();
  made.plan.environment = made.environment_list.data();
  made.plan.socket = socket.get();
  if (monitor::start_for_companion(made.plan) < 0) throw_errno("starting a companion process");
}

}  // namespace bulkhead::os
