#include "base/os/symbol.h"

#include <dlfcn.h>

namespace bulkhead::os {

void* find_symbol(const char* name) {
  void* const address = dlsym(RTLD_DEFAULT, name);
  if (address != nullptr) return address;
  // The first call takes the error, and the second frees it. LeakSanitizer would report it, if the program
  // ended just as this thread did.
  dlerror();  // NOLINT(concurrency-mt-unsafe): the error is the thread's own.
  dlerror();  // NOLINT(concurrency-mt-unsafe)
  return nullptr;
}

}  // namespace bulkhead::os
