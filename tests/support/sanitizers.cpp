#include "support/sanitizers.h"

#include <string_view>

namespace bulkhead::test {

bool sanitized() { return !std::string_view(SANITIZER_RUNTIME).empty(); }

Environment sanitizer_environment(const Path& log) {
  // Crashes are the product's subject: a worker must die of the real signal, as it does for users.
  const std::string common = "log_path=" + log.string() +
                             ":handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0"
                             ":allocator_may_return_null=1";
  const auto suppressions = [](const char* file) { return ":suppressions=" + built(file).string(); };
  return {
      // The DTLS interceptor misreads the thread-local storage of libraries loaded with dlopen. Our
      // preloaded libraries come before the runtime, and pass their calls on to it.
      {"ASAN_OPTIONS",
       common +
           ":intercept_tls_get_addr=0:quarantine_size_mb=32:malloc_context_size=12:verify_asan_link_order=0"},
      {"LSAN_OPTIONS", "print_suppressions=0" + suppressions("tests/leak.supp")},
      {"UBSAN_OPTIONS", common + ":print_stacktrace=1"},
      {"TSAN_OPTIONS", common + ":die_after_fork=0:atexit_sleep_ms=0" + suppressions("tests/thread.supp")},
  };
}

Command uninstrumented(const Command& command) {
  if (!sanitized()) return command;
  // The sanitizer must find the C++ runtime at its start. The program's own leaks are not ours to judge.
  return joined({"env", "LD_PRELOAD=" SANITIZER_RUNTIME " libstdc++.so.6", "LSAN_OPTIONS=detect_leaks=0"},
                command);
}

}  // namespace bulkhead::test
