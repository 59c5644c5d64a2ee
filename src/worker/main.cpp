// bulkhead-worker PROTOCOL DRIVER: runs one vendor's OpenCL driver on behalf of libbulkhead.so.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <list>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/compiler/pocl_cache.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/privilege.h"
#include "base/os/socket.h"
#include "protocol/wire/channel.h"
#include "worker/build/build_environment.h"
#include "worker/driver/crash_note.h"
#include "worker/driver/output_relay.h"
#include "worker/driver/vendor.h"
#include "worker/run/session.h"

namespace bulkhead::worker {
namespace {

// Runs a Session on a thread of its own, and stops it on destruction.
class RunningSession {
 public:
  RunningSession(Vendor& vendor, os::FdMessage message)
      : session_(vendor, message.descriptors.at(0), std::move(message.descriptors.at(1))), thread_([this] {
          session_.run();
          ended_ = true;
        }) {}
  ~RunningSession() { stop(); }

  Session& stop() {
    session_.stop();
    if (thread_.joinable()) thread_.join();
    return session_;
  }

  bool has_ended() const { return ended_; }
  bool is_busy() { return session_.is_busy(); }

 private:
  Session session_;
  std::atomic<bool> ended_{false};
  std::thread thread_;
};

// Job schedulers signal every process of a job, and the program may then read its results to save them. So
// the worker ignores signals: it ends with the program, and otherwise only by a fault or SIGKILL.
void leave_signals_to_program() {
  for (int signal = 1; signal < NSIG; ++signal)
    static_cast<void>(std::signal(signal, signal == SIGCHLD ? SIG_DFL : SIG_IGN));
  // LLVM installs handlers for these signals that remove a build's files, so they are blocked as well.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU})
    sigaddset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

void prepare_process() {
  leave_signals_to_program();
  install_crash_handlers();
  initial_driver_variables();  // Reads them before the driver can change any.
  fcntl(os::HiddenChild::kSocketDescriptor, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_TIMERSLACK, 1000);  // The pauses between polls are shorter than the default slack.
  // The usual cause of std::terminate here is reading shared memory that a kernel has overwritten.
  std::set_terminate([] { std::abort(); });
}

// Stays on after the program to store the cache entries that would have slowed it down. The leases are closed
// first, so that a job that wants the device need not wait.
void linger_to_store(std::list<RunningSession>& sessions, std::vector<int>& leases) {
  constexpr int kNiceness = 10;
  if (std::ranges::none_of(sessions,
                           [](RunningSession& each) { return each.stop().has_cache_entries_to_store(); }))
    return;
  os::HiddenChild::linger();
  for (const int lease : leases) close(lease);
  dup2(STDIN_FILENO, STDERR_FILENO);  // Stdin is /dev/null. Nobody reads stderr's pipe any more.
  setpriority(PRIO_PROCESS, 0, kNiceness);
  for (RunningSession& each : sessions) each.stop().store_cache_entries();
}

std::optional<os::FdMessage> next_message(const os::Fd& control) {
  pollfd readable{control.get(), POLLIN, 0};
  while (os::follow_programs_privilege() && poll(&readable, 1, os::kPrivilegeLookInterval.count()) <= 0) {
  }
  return os::receive_fds(control);
}

void serve_until_hung_up(Vendor& vendor) {
  const os::Fd control(os::HiddenChild::kSocketDescriptor);
  std::list<RunningSession> sessions;
  std::vector<int> leases;  // These stay open until this process ends or lingers.
  while (std::optional<os::FdMessage> message = next_message(control)) {
    sessions.remove_if(std::mem_fn(&RunningSession::has_ended));
    if (message->descriptors.empty()) _exit(wire::kExitOutOfDescriptors);
    if (message->label == wire::kChannelLabel) {
      sessions.emplace_back(vendor, std::move(*message));
    } else if (message->label == wire::kOutputLabel) {
      OutputRelay::instance().start(std::move(message->descriptors.at(0)),
                                    std::move(message->descriptors.at(1)));
    } else {
      for (os::Fd& lease : message->descriptors) leases.push_back(lease.release());
    }
  }
  // An idle driver gets to clean up, because some remove a lock file then. With a busy driver that would take
  // too long, so the worker exits at once.
  for (RunningSession& session : sessions) {
    if (session.is_busy()) _exit(0);
  }
  linger_to_store(sessions, leases);
}

}  // namespace
}  // namespace bulkhead::worker

int main(int argc, char** argv) {
  using namespace bulkhead;
  if (argc != 3) {
    static_cast<void>(
        std::fputs("bulkhead-worker is started by libbulkhead.so; use 'bulkhead run'\n", stderr));
    return 2;
  }
  if (std::string_view(argv[1]) != wire::kProtocol) return wire::kExitOtherVersion;
  worker::prepare_process();
  if (compiler::is_pocl(argv[2])) compiler::PoclCache().use();
  worker::Vendor vendor(argv[2]);
  worker::serve_until_hung_up(vendor);
}
