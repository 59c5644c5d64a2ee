#pragma once

#include <optional>
#include <string>

#include "base/os/fd.h"

// A driver that admits one process removes its lock file at exit, so a worker that dies leaves it behind. So
// under --turns each worker keeps a note in the lease folder of which lock files are its own.
namespace bulkhead::lease {

// The worker's end. A process has one, which is removed once the driver has had its turn to clean up at exit.
class LockNote {
 public:
  // Make it before the driver is loaded. It does nothing without --turns.
  explicit LockNote(const std::string& library);
  // Adds the files that the driver has open, if they hold only our pid or --driver-lock names them.
  void update() const;

 private:
  os::Fd file_;
};

// Removes the lock files of that driver's workers that have ended. Returns a line about one that
// cannot be. The holder of the turn waits a moment for a worker that is still ending.
std::optional<std::string> remove_abandoned_locks(const std::string& library, bool has_turn);

}  // namespace bulkhead::lease
