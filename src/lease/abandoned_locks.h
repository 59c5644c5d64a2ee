#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/fd.h"

// A driver that admits one process removes its lock file at exit, so a worker that dies leaves it behind.
// Under
// --turns each worker therefore keeps a note in the lease folder of which lock files are its own.
namespace bulkhead::lease {

// The worker's end. It must last as long as the process.
class LockNote {
 public:
  // Make it before the driver is loaded. It does nothing without --turns.
  explicit LockNote(const std::string& library);
  // Adds the lock files that have appeared: those of --driver-lock, and open files that hold only our pid.
  void update() const;

 private:
  os::Fd file_;
  std::vector<std::string> found_before_;  // Of --driver-lock. Such a file may be another driver's.
};

// Removes the lock files of that driver's workers that have ended. Returns what the user must do about one
// that cannot be. The holder of the turn waits a moment for a worker that is still ending.
std::optional<std::string> remove_abandoned_locks(const std::string& library, bool has_turn);

}  // namespace bulkhead::lease
