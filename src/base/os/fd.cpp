#include "base/os/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <unordered_map>
#include <utility>
#include "base/os/mutex.h"

namespace bulkhead::os {
namespace {

// Set on each of our descriptions as the signal for asynchronous I/O, which we never turn on. An inode's
// number alone may be reused, and the program may open the same file.
constexpr int kOwnerMark = 59;

// Identifies the open file behind a descriptor, so that an Fd can tell when the program has reused its
// number.
struct Identity {
  dev_t device = 0;
  ino_t inode = 0;
  int mark = 0;
  bool operator==(const Identity&) const = default;
};

std::optional<Identity> identify(int fd) {
  const int error = errno;  // Callers may be about to report an earlier failure.
  struct stat status {};
  std::optional<Identity> identity;
  if (fstat(fd, &status) == 0) identity = {status.st_dev, status.st_ino, fcntl(fd, F_GETSIG)};
  errno = error;
  return identity;
}

// Lists the descriptors that Fd objects own, to detect those that the program has closed or replaced, and to
// close them all in a forked child.
class OwnedDescriptors {
 public:
  static OwnedDescriptors& instance() {
    static auto* const owned = new OwnedDescriptors;  // Outlives the program's exit handlers.
    return *owned;
  }

  // Returns its serial number.
  std::uint64_t add(int fd) {
    fcntl(fd, F_SETSIG, kOwnerMark);
    const MutexLock lock(mutex_);
    open_[fd] = {++serials_, identify(fd).value_or(Identity())};
    return serials_;
  }

  bool owns(int fd, std::uint64_t serial) {
    const MutexLock lock(mutex_);
    const auto found = open_.find(fd);
    return found != open_.end() && found->second.serial == serial && identify(fd) == found->second.identity;
  }

  // False if a fork or the program has closed it already.
  bool remove(int fd, std::uint64_t serial) {
    const MutexLock lock(mutex_);
    const auto found = open_.find(fd);
    if (found == open_.end() || found->second.serial != serial) return false;
    return identify(fd) == open_.extract(found).mapped().identity;
  }

 private:
  struct Entry {
    std::uint64_t serial = 0;  // Zero once a fork has closed it.
    Identity identity;
  };
  OwnedDescriptors() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().close_all_in_child(); });
  }

  // It frees nothing, since not every allocator is safe in a forked child.
  void close_all_in_child() NO_THREAD_SAFETY_ANALYSIS {
    for (auto& [fd, entry] : open_) {
      if (std::exchange(entry.serial, 0) != 0 && identify(fd) == entry.identity) close(fd);
    }
    mutex_.unlock();
  }

  Mutex mutex_;
  std::unordered_map<int, Entry> open_ GUARDED_BY(mutex_);
  std::uint64_t serials_ GUARDED_BY(mutex_) = 0;
};

bool write_until_done(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

void throw_errno(const std::string& doing) { throw std::system_error(errno, std::generic_category(), doing); }

Fd::Fd(int fd) : fd_(fd < 0 ? -1 : fd) {
  if (fd_ >= 0 && fd_ <= STDERR_FILENO) {
    fd_ = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
  }
  if (fd_ >= 0) serial_ = OwnedDescriptors::instance().add(fd_);
}

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    reset();
    fd_ = std::exchange(other.fd_, -1);
    serial_ = other.serial_;
  }
  return *this;
}

Fd Fd::checked(int result, const std::string& doing) {
  Fd fd(result);
  if (!fd) throw_errno(doing);
  return fd;
}

int Fd::get() const { return fd_ >= 0 && OwnedDescriptors::instance().owns(fd_, serial_) ? fd_ : -1; }

int Fd::release() {
  const int fd = std::exchange(fd_, -1);
  return fd >= 0 && OwnedDescriptors::instance().remove(fd, serial_) ? fd : -1;
}

void Fd::reset() {
  if (const int fd = release(); fd >= 0) close(fd);
}

bool write_all(int fd, std::string_view bytes) {
  sigset_t raised_by_write;
  sigemptyset(&raised_by_write);
  sigaddset(&raised_by_write, SIGPIPE);
  sigaddset(&raised_by_write, SIGXFSZ);
  sigset_t previous;
  pthread_sigmask(SIG_BLOCK, &raised_by_write, &previous);
  const bool done = write_until_done(fd, bytes);
  const int error = errno;
  if (!done && (error == EPIPE || error == EFBIG)) {
    const timespec now{};
    sigtimedwait(&raised_by_write, nullptr, &now);
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  errno = error;
  return done;
}

}  // namespace bulkhead::os
