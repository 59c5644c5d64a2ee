#include "base/os/invariant.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/os/fd.h"

namespace bulkhead::os {

bool invariants_abort() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return true;
#else
  return std::getenv("BULKHEAD_TEST_INVARIANTS") != nullptr;  // NOLINT(concurrency-mt-unsafe)
#endif
}

void invariant_broken(const std::string& what) {
  if (!invariants_abort()) return;
  write_all(STDERR_FILENO, "bulkhead: broken invariant: " + what + "\n");
  std::abort();
}

}  // namespace bulkhead::os
