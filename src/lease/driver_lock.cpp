#include "lease/driver_lock.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "base/os/processes.h"
#include "base/os/read.h"
#include "base/os/text.h"

namespace bulkhead::lease {
namespace {

// The pid that holds a driver's lock file: drivers either lock the file or write their pid into it. Returns 0
// for no holder, and -1 for a lock with no pid. Throws if a file cannot be read, since there may still be a
// holder.
long holder_of(const std::string& path, const struct stat& file) {
  const std::string identity =
      fmt::format("{:02x}:{:02x}:{}", major(file.st_dev), minor(file.st_dev), file.st_ino);
  for (const std::string& line : os::split(os::read_file_or_throw("/proc/locks"), '\n')) {
    // "1: FLOCK ADVISORY WRITE 4242 00:1c:7 0 EOF". A waiter's line has one word more.
    const std::vector<std::string> words = os::split(line, ' ');
    if (words.size() > 5 && words[5] == identity) return std::strtol(words[4].c_str(), nullptr, 10);
  }
  const auto written = static_cast<int>(std::strtol(os::read_file_or_throw(path).c_str(), nullptr, 10));
  return written > 0 && !os::has_ended(written) ? written : 0;
}

}  // namespace

std::optional<DriverLock> examine_driver_lock(const std::string& path) try {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  const long holder = holder_of(path, file);
  if (holder == 0) return DriverLock{true, "exists and no live process holds it", "remove it"};
  const std::string who =
      holder < 0 ? "a live process"
                 : fmt::format("pid {} ({})", holder, os::process_status(static_cast<int>(holder), "Name"));
  return DriverLock{false, "is held by " + who, "run every program on this driver with --turns"};
} catch (const std::system_error& error) {
  return DriverLock{false, fmt::format("exists, and may be held ({})", error.what()),
                    "run `bulkhead doctor` as its owner to learn by whom"};
}

}  // namespace bulkhead::lease
