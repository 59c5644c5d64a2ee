#pragma once

#include <span>

#include "base/os/child_process.h"

namespace bulkhead::cli {

// Tells whether a signal was sent to the wrapper alone or to its whole process group, as by Ctrl-C or mpirun.
// The wrapper must forward only the first kind, because the program has already received the second.
// siginfo does not say which it was, so the wrapper asks a helper process in the group, which keeps its
// signals pending. The kernel signals a group's newest members first, so the helper has a signal before the
// wrapper does.
class GroupSignalDetector {
 public:
  // All signals must be blocked. `program` is the tail of main's argv. The helper closes `streams`.
  GroupSignalDetector(std::span<char*> program, std::span<const int> streams);

  // Whether the helper has received that signal since it was last asked.
  bool group_received(int signal) const;

 private:
  bool ask(int signal) const;

  os::ChildProcess helper_;
};

}  // namespace bulkhead::cli
