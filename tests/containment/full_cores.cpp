// Preloaded, it makes a process seem to keep a thousand cores busy. Tests share their cores, and so cannot
// fill them.
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_PROCESS_CPUTIME_ID) return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, time);
  *time = {time->tv_sec * 1000 + time->tv_nsec / 1'000'000, 0};
  return 0;
}
