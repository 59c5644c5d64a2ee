#include "client/supervisor/worker_process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <exception>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/os/environment.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/socket.h"
#include "base/settings/settings.h"
#include "lease/abandoned_locks.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/notices.h"

namespace bulkhead::supervisor {

namespace {

// The next job would do it too, but may be another user's, who cannot.
void unblock_driver(const std::string& library) try {
  if (settings::current().turns) lease::remove_abandoned_locks(library, false);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): that job says so, if it cannot.
}

}  // namespace

const std::vector<std::string>& worker_environment() {
  static const auto* const environment = new std::vector<std::string>(os::environment());
  return *environment;
}

std::string& worker_path() {
  static auto* const path = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&worker_environment), &self);
    return new std::string(std::filesystem::weakly_canonical(self.dli_fname).parent_path() /
                           "bulkhead-worker");
  }();
  return *path;
}

WorkerProcess::WorkerProcess(const std::string& library) {
  auto [ours, theirs] = os::socket_pair();
  auto [output, stdout_of_worker] = os::make_pipe();
  auto [errors, stderr_of_worker] = os::make_pipe();
  control_ = std::move(ours);
  output_ = std::move(output);
  errors_ = std::move(errors);
  send(wire::kOutputLabel, {output_.get(), errors_.get()});
  // A driver that admits one process must get to remove its lock file, however busy the node is.
  const std::chrono::seconds grace(settings::current().turns ? 10 : 1);
  process_.emplace(os::HiddenChild::Command{{worker_path(), wire::kProtocol, library},
                                            worker_environment(),
                                            std::move(stdout_of_worker),
                                            std::move(theirs),
                                            std::move(stderr_of_worker),
                                            grace,
                                            os::Fd::checked(fcntl(control_.get(), F_DUPFD_CLOEXEC, 0),
                                                            "starting a worker")},
                   [ended = exit(), library](os::Ending ending) {
                     unblock_driver(library);
                     ended->set(ending);
                   });
}

WorkerProcess::WorkerProcess(std::vector<os::Fd> lent)
    : output_(std::move(lent.at(2))), errors_(std::move(lent.at(3))), control_(std::move(lent.at(1))) {
  borrowed_.emplace(lent.at(0), [ended = exit()](os::Ending ending) { ended->set(ending); });
}

bool WorkerProcess::lend(const os::Fd& borrower, char label, const os::Fd& loan) const {
  return os::send_fds(borrower, label, {loan.get(), control_.get(), output_.get(), errors_.get()});
}

void WorkerProcess::dismiss() {
  control_.reset();
  if (process_) process_->dismiss();
}

void WorkerProcess::send(char label, const std::vector<int>& descriptors) {
  if (os::send_fds(control_, label, descriptors)) return;
  // If the process has ended, its exit status will tell. Otherwise it would go on without a lease, say.
  if (errno != EPIPE && errno != ECONNRESET) os::throw_errno("passing a descriptor to a worker");
}

void WorkerProcess::open_channel(const os::Fd& memory, const os::Fd& region_socket) {
  send(wire::kChannelLabel, {memory.get(), region_socket.get()});
}

void WorkerProcess::hold(const os::Fd& descriptor) { send(wire::kHoldLabel, {descriptor.get()}); }

std::vector<wire::Printed> WorkerProcess::take_last_output() {
  const auto rest_of = [](const os::Fd& pipe) {
    constexpr std::size_t kLargestPipe = std::size_t{1} << 20;
    std::string text(kLargestPipe, '\0');
    text.resize(std::max<ssize_t>(0, read(pipe.get(), text.data(), text.size())));
    return text;
  };
  return {{.text = rest_of(output_)}, {.text = rest_of(errors_), .to_stderr = true}};
}

void WorkerProcess::terminate() {
  if (process_) process_->kill();
  if (borrowed_) borrowed_->kill();
}

}  // namespace bulkhead::supervisor
