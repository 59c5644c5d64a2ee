#include "worker/output_relay.h"

#include <poll.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "os/fd.h"
#include "os/mutex.h"
#include "os/thread.h"
#include "wire/notices.h"
#include "worker/notice_sender.h"

namespace bulkhead::worker {

OutputRelay& OutputRelay::instance() { return os::per_process<OutputRelay>(); }

void OutputRelay::start(os::Fd pipe) {
  pipe_ = pipe.release();
  os::start_thread("bulkhead-output", [this] {
    for (pollfd readable{pipe_, POLLIN, 0}; (readable.revents & (POLLHUP | POLLNVAL)) == 0;) {
      poll(&readable, 1, -1);
      os::MutexLock lock(mutex_);
      has_recipient_.wait(lock, [this]() REQUIRES(mutex_) { return !recipients_.empty(); });
      send_available();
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

void OutputRelay::drain() {
  // Without the lock, as it may have to wait for the other thread to make room.
  if (__fpending(stdout) != 0) static_cast<void>(std::fflush(stdout));
  const os::MutexLock lock(mutex_);
  if (!recipients_.empty()) send_available();
}

void OutputRelay::send_available() {
  static std::array<char, std::size_t{64} << 10> buffer;  // A driver's thread may have a small stack.
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(read(pipe_, buffer.data(), buffer.size()))) > 0;) {
    const bool through_stdio = __fbufsize(stdout) != 0;  // It has a buffer only once it has been used.
    recipients_.front()->deliver(
        wire::Printed{{buffer.data(), static_cast<std::size_t>(size)}, through_stdio});
  }
}

}  // namespace bulkhead::worker
