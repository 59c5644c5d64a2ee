#include "supervisor/output.h"

#include <unistd.h>

#include <cstdio>

#include "os/fd.h"
#include "wire/notices.h"

namespace bulkhead::supervisor {

void print(const wire::Printed& printed) {
  if (printed.through_stdio) static_cast<void>(std::fflush(stdout));
  os::write_all(STDOUT_FILENO, printed.text);
}

}  // namespace bulkhead::supervisor
