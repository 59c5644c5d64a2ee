#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/os/fd.h"

namespace bulkhead::worker {

// A lock through which the node's workers tell each other who holds memory that could be given up, and who is
// waiting for memory. A checkpoint's device copy or a spare buffer must never be why a program finds the
// device full, whichever process it belongs to.
class CopyLock {
 public:
  // For as long as a copy exists. Nothing while another worker is waiting for memory.
  static std::optional<CopyLock> hold();
  // Waits until the other workers' copies have gone, for a few seconds at most. They make no new ones while
  // the result exists. Nothing if they had none.
  static std::optional<CopyLock> await_others();

  // Whether another worker is waiting for memory.
  bool is_in_the_way() const;

 private:
  CopyLock();

  void take(off_t byte) const;
  bool another_has(off_t byte) const;

  std::vector<os::Fd> files_;
};

}  // namespace bulkhead::worker
