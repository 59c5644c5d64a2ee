#include "base/os/invariant.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string>

#include "base/os/fd.h"

namespace bulkhead::os {

// Weak, so that a test which links the runtime can choose.
[[gnu::weak]] bool invariants_abort() {
#ifdef NDEBUG
  return false;
#else
  return true;
#endif
}

void invariant_broken(const std::string& what) {
  static std::atomic<bool> has_printed{false};
  if (!has_printed.exchange(true) || invariants_abort())
    write_all(STDERR_FILENO, "bulkhead: broken invariant: " + what + "\n");
  if (invariants_abort()) std::abort();
}

}  // namespace bulkhead::os
