#include "supervisor/worker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "os/environment.h"
#include "os/mapping.h"
#include "os/socket.h"
#include "settings/settings.h"
#include "wire/channel.h"

namespace bulkhead::supervisor {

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

std::optional<os::Ending> Worker::Exit::ending() const {
  if (!ended_) return std::nullopt;
  return ending_;
}

bool Worker::Exit::await(os::Clock::duration timeout) const {
  os::MutexLock lock(mutex_);
  return changed_.wait_for(lock, timeout, [this] { return ended_.load(); });
}

void Worker::Exit::subscribe(std::weak_ptr<std::function<void()>> subscriber) {
  const os::MutexLock lock(mutex_);
  std::erase_if(subscribers_, [](const auto& each) { return each.expired(); });
  subscribers_.push_back(std::move(subscriber));
}

void Worker::Exit::set(os::Ending ending) {
  const os::MutexLock lock(mutex_);
  ending_ = ending;
  ended_ = true;
  changed_.notify_all();
  for (const auto& each : subscribers_) {
    if (const auto subscriber = each.lock()) (*subscriber)();
  }
}

Worker::Worker(const std::string& library) {
  auto [ours, theirs] = os::socket_pair();
  auto [output, stdout_of_worker] = os::make_pipe();
  control_ = std::move(ours);
  output_ = std::move(output);
  send(wire::kOutputLabel, {output_.get()});
  // A driver that admits one process must get to remove its lock file, however busy the node is.
  const std::chrono::seconds grace(settings::current().turns ? 10 : 1);
  process_.emplace(os::HiddenChild::Command{{worker_path(), wire::kProtocol, library},
                                            worker_environment(),
                                            std::move(stdout_of_worker),
                                            std::move(theirs),
                                            grace,
                                            os::Fd::checked(fcntl(control_.get(), F_DUPFD_CLOEXEC, 0),
                                                            "starting a worker")},
                   [exit = exit_](os::Ending ending) { exit->set(ending); });
}

void Worker::send(char label, const std::vector<int>& descriptors) {
  if (os::send_fds(control_, label, descriptors)) return;
  // If the process has ended, its fate will tell. Otherwise it would go on without a lease, say.
  if (errno != EPIPE && errno != ECONNRESET) os::throw_errno("passing a descriptor to a worker");
}

void Worker::open_channel(const os::Fd& memory, const os::Fd& region_socket) {
  send(wire::kChannelLabel, {memory.get(), region_socket.get()});
}

void Worker::hold(const os::Fd& descriptor) { send(wire::kHoldLabel, {descriptor.get()}); }

void Worker::kill() {
  killed_ = true;
  if (process_) process_->kill();
}

void Worker::kill_for(const Fault& fault) {
  const os::MutexLock lock(mutex_);
  if (!killed_for_ && !exit_->ending()) killed_for_ = fault;
  kill();
}

std::optional<Fault> Worker::killed_for() const {
  const os::MutexLock lock(mutex_);
  return killed_for_;
}

std::string Worker::take_last_output() {
  constexpr std::size_t kLargestPipe = std::size_t{1} << 20;
  std::string text(kLargestPipe, '\0');
  text.resize(std::max<ssize_t>(0, read(output_.get(), text.data(), text.size())));
  return text;
}

}  // namespace bulkhead::supervisor
