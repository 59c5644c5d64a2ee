#include "worker/objects/copy_locks.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <thread>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/lock.h"
#include "base/settings/settings.h"
#include "lease/folder.h"

namespace bulkhead::worker {
namespace {

// The locks are shared ones, on these two bytes.
constexpr off_t kHoldsCopy = 0x42554C4B;
constexpr off_t kWantsMemory = kHoldsCopy + 2;
constexpr std::chrono::seconds kLongestWaitForCopies{5};

}  // namespace

// Containers have a /dev and a /dev/shm of their own. But most have the node's users or its clock, and a
// namespace is one file for all who are in it. Those that have neither can be given the node's lease folder.
CopyLock::CopyLock() {
  for (const char* shared : {"/proc/self/ns/user", "/proc/self/ns/time"})
    files_.emplace_back(open(shared, O_RDONLY | O_CLOEXEC));
  try {
    files_.push_back(lease::Folder(settings::current().lease_dir).open_or_create("device-memory"));
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the client has told the user.
  }
}

void CopyLock::take(off_t byte) const {
  for (const os::Fd& file : files_) os::try_lock(file.get(), os::LockKind::kShared, byte);
}

bool CopyLock::another_has(off_t byte) const {
  return std::ranges::any_of(files_, [byte](const os::Fd& file) {
    flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  });
}

std::optional<CopyLock> CopyLock::hold() {
  CopyLock lock;
  lock.take(kHoldsCopy);
  if (lock.is_in_the_way()) return std::nullopt;
  return lock;
}

bool CopyLock::is_in_the_way() const { return another_has(kWantsMemory); }

std::optional<CopyLock> CopyLock::await_others() {
  CopyLock lock;
  lock.take(kWantsMemory);
  if (!lock.another_has(kHoldsCopy)) return std::nullopt;
  const os::Clock::time_point deadline = os::Clock::now() + kLongestWaitForCopies;
  while (lock.another_has(kHoldsCopy) && os::Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return lock;
}

}  // namespace bulkhead::worker
