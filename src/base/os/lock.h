#pragma once

#include <sys/types.h>

#include <cstdint>

// Locks on one byte of a file. They belong to the open description, and end when its last copy is closed.
namespace bulkhead::os {

enum class LockKind : std::uint8_t { kShared, kExclusive };

// False, with errno set, if it is not to be had now.
bool try_lock(int fd, LockKind kind, off_t byte);

// Tries for a second. A blocking lock could not be given up if its holder were stopped.
bool lock_briefly(int fd, LockKind kind, off_t byte);

void unlock(int fd, off_t byte);

// Whether a failure of try_lock() only means that another has the lock.
bool is_contention(int error);

}  // namespace bulkhead::os
