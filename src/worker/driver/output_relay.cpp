#include "worker/driver/output_relay.h"

#include <poll.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdio>

#include "base/os/fd.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "protocol/wire/notices.h"
#include "worker/driver/notice_sender.h"

namespace bulkhead::worker {

namespace {

std::atomic<bool> is_crashing{false};
std::atomic<bool> is_relaying{false};

}  // namespace

OutputRelay& OutputRelay::instance() { return os::per_process<OutputRelay>(); }

void OutputRelay::start(os::Fd output, os::Fd errors) {
  pipes_ = {{{output.release(), POLLIN, 0}, {errors.release(), POLLIN, 0}}};
  os::start_thread("bulkhead-output", [this] {
    for (auto readable = pipes_; ((readable[0].revents | readable[1].revents) & (POLLHUP | POLLNVAL)) == 0;) {
      poll(readable.data(), readable.size(), -1);
      os::MutexLock lock(mutex_);
      has_recipient_.wait(lock, [this]() REQUIRES(mutex_) { return !recipients_.empty(); });
      send_available(readable[1].revents != 0);
    }
  });
}

void OutputRelay::direct_to(NoticeSender& recipient) {
  const os::MutexLock lock(mutex_);
  if (!recipients_.empty() && recipients_.front() == &recipient) return;
  recipients_.remove(&recipient);
  recipients_.push_front(&recipient);
  has_recipient_.notify_one();
}

void OutputRelay::remove(NoticeSender& recipient) {
  const os::MutexLock lock(mutex_);
  recipients_.remove(&recipient);
}

void OutputRelay::drain(bool with_stderr) {
  // Without the lock, as it may have to wait for the other thread to make room.
  if (__fpending(stdout) != 0) static_cast<void>(std::fflush(stdout));
  const os::MutexLock lock(mutex_);
  if (!recipients_.empty()) send_available(with_stderr);
}

void OutputRelay::stop_for_crash() {
  constexpr int kMostMilliseconds = 200;
  is_crashing = true;
  for (int waited = 0; is_relaying && waited < kMostMilliseconds; ++waited) poll(nullptr, 0, 1);
}

void OutputRelay::send_available(bool with_stderr) {
  static std::array<char, std::size_t{64} << 10> buffer;  // A driver's thread may have a small stack.
  is_relaying = true;
  for (const bool to_stderr : {false, true}) {
    const int pipe = pipes_.at(to_stderr ? 1 : 0).fd;
    while (!is_crashing && (with_stderr || !to_stderr)) {
      const ssize_t size = TEMP_FAILURE_RETRY(read(pipe, buffer.data(), buffer.size()));
      if (size <= 0) break;
      const bool through_stdio = __fbufsize(stdout) != 0;  // It has a buffer only once it has been used.
      recipients_.front()->deliver(
          wire::Printed{{buffer.data(), static_cast<std::size_t>(size)}, through_stdio, to_stderr});
    }
  }
  is_relaying = false;
}

}  // namespace bulkhead::worker
