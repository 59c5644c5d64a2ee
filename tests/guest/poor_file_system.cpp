// Preloaded, it makes file systems refuse what POOR_AT names, "locks" or "unnamed files", as some that a test
// cannot mount do.
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace {

bool refuses(std::string_view what, int error) {
  const char* const asked = std::getenv("POOR_AT");
  if (asked == nullptr || what != asked) return false;
  errno = error;
  return true;
}

}  // namespace

// Both are variadic, with at most one more argument, which is passed as a fixed one is.
extern "C" [[gnu::visibility("default")]] int fcntl(int fd, int command, long argument) {
  if ((command == F_OFD_SETLK || command == F_OFD_GETLK) && refuses("locks", ENOLCK)) return -1;
  return static_cast<int>(syscall(SYS_fcntl, fd, command, argument));
}

extern "C" [[gnu::visibility("default")]] int open(const char* path, int flags, int mode) {
  if ((flags & O_TMPFILE) == O_TMPFILE && refuses("unnamed files", EOPNOTSUPP)) return -1;
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}
