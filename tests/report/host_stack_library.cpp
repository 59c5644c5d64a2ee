#include "base/report/host_stack.h"

[[gnu::visibility("default")]] bulkhead::report::HostStack stack_of_caller() {
  return bulkhead::report::HostStack::capture();
}
