#pragma once

#include <sys/types.h>

#include <span>

#include "base/os/fd.h"

namespace bulkhead::cli {

// Distinguishes a signal sent to the wrapper alone, which must be forwarded, from one sent to its whole
// process group (Ctrl-C, mpirun, a notebook's interrupt), which the program has already received. siginfo
// does not say which it was, so a helper process in the group keeps its signals pending, and is asked. The
// kernel signals a group's newest members first, so the helper has a signal before the wrapper does.
class GroupSignalDetector {
 public:
  // All signals must be blocked. `program` is the tail of main's argv.
  explicit GroupSignalDetector(std::span<char*> program);
  GroupSignalDetector(const GroupSignalDetector&) = delete;
  GroupSignalDetector& operator=(const GroupSignalDetector&) = delete;
  ~GroupSignalDetector();

  // Whether the helper has received that signal since it was last asked.
  bool group_received(int signal) const;

 private:
  bool ask(int signal) const;

  os::Fd channel_;
  pid_t pid_ = -1;
};

}  // namespace bulkhead::cli
