#include "worker/copy_locks.h"

#include <fcntl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <thread>

#include "os/doorbell.h"
#include "os/fd.h"
#include "os/lock.h"

namespace bulkhead::worker {
namespace {

// The locks are shared ones, on these two bytes.
constexpr off_t kHoldsCopy = 0x42554C4B;
constexpr off_t kWantsMemory = kHoldsCopy + 2;
constexpr std::chrono::seconds kLongestWaitForCopies{5};

// Every node has this file, which needs no folder and no clean-up. Tests that run side by side each name
// their own.
const char* lock_file() {
  static const char* const for_test =
      std::getenv("BULKHEAD_TEST_COPY_LOCK");  // NOLINT(concurrency-mt-unsafe)
  return for_test != nullptr ? for_test : "/dev/null";
}

bool another_has(const os::Fd& file, off_t byte) {
  flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

CopyLock::CopyLock() : file_(open(lock_file(), O_RDONLY | O_CLOEXEC)) {}

std::optional<CopyLock> CopyLock::hold() {
  CopyLock lock;
  os::try_lock(lock.file_.get(), os::LockKind::kShared, kHoldsCopy);
  if (lock.is_in_the_way()) return std::nullopt;
  return lock;
}

bool CopyLock::is_in_the_way() const { return another_has(file_, kWantsMemory); }

std::optional<CopyLock> CopyLock::await_others() {
  CopyLock lock;
  os::try_lock(lock.file_.get(), os::LockKind::kShared, kWantsMemory);
  if (!another_has(lock.file_, kHoldsCopy)) return std::nullopt;
  const os::Clock::time_point deadline = os::Clock::now() + kLongestWaitForCopies;
  while (another_has(lock.file_, kHoldsCopy) && os::Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return lock;
}

}  // namespace bulkhead::worker
