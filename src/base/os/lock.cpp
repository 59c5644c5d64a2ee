#include "base/os/lock.h"

#include <fcntl.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <thread>

namespace bulkhead::os {
namespace {

bool set_lock(int fd, short type, off_t byte) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

}  // namespace

bool try_lock(int fd, LockKind kind, off_t byte) {
  return set_lock(fd, kind == LockKind::kShared ? F_RDLCK : F_WRLCK, byte);
}

bool lock_briefly(int fd, LockKind kind, off_t byte) {
  constexpr int kMostAttempts = 1000;
  for (int attempt = 1; !try_lock(fd, kind, byte); ++attempt) {
    if (!is_contention(errno) || attempt == kMostAttempts) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

void unlock(int fd, off_t byte) { set_lock(fd, F_UNLCK, byte); }

bool is_contention(int error) { return error == EAGAIN || error == EACCES; }

}  // namespace bulkhead::os
