#pragma once

#include <span>

#include "base/os/child_process.h"

namespace bulkhead::cli {

// Distinguishes a signal sent to the wrapper alone, which must be forwarded, from one sent to its whole
// process group (Ctrl-C, mpirun, a notebook's interrupt), which the program has already received. siginfo
// does not say which it was, so a helper process in the group keeps its signals pending, and is asked. The
// kernel signals a group's newest members first, so the helper has a signal before the wrapper does.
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
