// Preloaded beside the test driver, it gives a test's made-up GPUs a node of their own.
//
// Workers tell each other of a full device through locks on their namespaces. Those are hidden, or one test's
// shortage would make every other test give up its spares and device copies. With TEST_NODE_ROOT, the files
// that describe GPUs come from that folder.

#include <dlfcn.h>
#include <linux/limits.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

// Gives the path to open in place of `path`, so that a test can make up a node's devices under
// TEST_NODE_ROOT.
class MadeUpPath {
 public:
  explicit MadeUpPath(const char* path) : path_(path) {
    const std::string_view asked = path != nullptr ? path : "";
    if (asked == "/proc/self/ns/user" || asked == "/proc/self/ns/time") path_ = "";
    if (!asked.starts_with("/sys/class/kfd") && !asked.starts_with("/sys/bus/pci") &&
        !asked.starts_with("/dev/dri"))
      return;
    const char* const root = std::getenv("TEST_NODE_ROOT");
    if (root != nullptr && std::snprintf(moved_.data(), moved_.size(), "%s%s", root, path) > 0)
      path_ = moved_.data();
  }

  const char* get() const { return path_; }

 private:
  const char* path_;
  std::array<char, PATH_MAX / 8> moved_{};  // A monitor's stack is small.
};

template <typename Function>
Function* next_named(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// The first two are variadic, with at most one more argument, which is passed as a fixed one is.
extern "C" [[gnu::visibility("default")]] int open(const char* path, int flags, int mode) {
  static auto* const next = next_named(open, "open");
  return next(MadeUpPath(path).get(), flags, mode);
}

extern "C" [[gnu::visibility("default")]] int openat(int folder, const char* path, int flags, int mode) {
  static auto* const next = next_named(openat, "openat");
  return next(folder, MadeUpPath(path).get(), flags, mode);
}

extern "C" [[gnu::visibility("default")]] int access(const char* path, int mode) {
  static auto* const next = next_named(access, "access");
  return next(MadeUpPath(path).get(), mode);
}
