#include "client/supervisor/output.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <cstddef>
#include <cstdio>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "base/os/fd.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "protocol/wire/notices.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::chrono::milliseconds kTimeToWrite{50};
// Past this, calls wait for stdout's reader, as kernels would on the bare driver.
constexpr std::size_t kMostUnwrittenBytes = std::size_t{64} << 20;

bool fits_at_once(const wire::Printed& printed) {
  pollfd writable{STDOUT_FILENO, POLLOUT, 0};
  return printed.text.size() <= PIPE_BUF && !printed.through_stdio && poll(&writable, 1, 0) == 1;
}

// Writes what kernels print to the program's stdout. If a write might block, a thread of its own does it.
class StdoutWriter {
 public:
  void print(const wire::Printed& printed) {
    os::MutexLock lock(mutex_);
    if (pieces_.empty() && fits_at_once(printed))
      return static_cast<void>(os::write_all(STDOUT_FILENO, printed.text));
    if (!is_started_) os::start_thread("bulkhead-print", [this] { run(); });
    is_started_ = true;
    changed_.wait(lock, [this]() REQUIRES(mutex_) { return unwritten_bytes_ < kMostUnwrittenBytes; });
    const bool was_idle = pieces_.empty();
    pieces_.push_back({printed});
    unwritten_bytes_ += printed.text.size();
    changed_.notify_all();
    if (was_idle)
      changed_.wait_for(lock, kTimeToWrite, [this]() REQUIRES(mutex_) { return pieces_.empty(); });
  }

  PrintMark mark(std::weak_ptr<std::function<void()>> wake) {
    const os::MutexLock lock(mutex_);
    if (pieces_.empty()) return nullptr;
    return pieces_.emplace_back(Piece{{}, std::make_shared<std::atomic<bool>>(), std::move(wake)}).mark;
  }

 private:
  // Text that waits to be written, or a mark that is set when the writer gets this far.
  struct Piece {
    wire::Printed printed;
    std::shared_ptr<std::atomic<bool>> mark;
    std::weak_ptr<std::function<void()>> wake;
  };

  [[noreturn]] void run() {
    for (os::MutexLock lock(mutex_);;) {
      changed_.wait(lock, [this]() REQUIRES(mutex_) { return !pieces_.empty(); });
      const Piece& piece = pieces_.front();
      lock.unlock();
      if (piece.printed.through_stdio) static_cast<void>(std::fflush(stdout));
      os::write_all(STDOUT_FILENO, piece.printed.text);
      if (piece.mark) *piece.mark = true;
      if (const auto wake = piece.wake.lock()) (*wake)();
      lock.lock();
      unwritten_bytes_ -= piece.printed.text.size();
      pieces_.pop_front();
      changed_.notify_all();
    }
  }

  os::Mutex mutex_;
  std::condition_variable changed_;
  bool is_started_ GUARDED_BY(mutex_) = false;
  std::deque<Piece> pieces_ GUARDED_BY(mutex_);  // The first is being written.
  std::size_t unwritten_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace

void print(const wire::Printed& printed) {
  if (!printed.text.empty()) os::per_process<StdoutWriter>().print(printed);
}

PrintMark mark_if_stdout_is_full(std::weak_ptr<std::function<void()>> wake) {
  return os::per_process<StdoutWriter>().mark(std::move(wake));
}

}  // namespace bulkhead::supervisor
