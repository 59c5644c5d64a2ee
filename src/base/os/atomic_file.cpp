#include "base/os/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>
#include <utility>

namespace bulkhead::os {

AtomicFile::AtomicFile(std::filesystem::path interim)
    : interim_(std::move(interim)),
      file_(open(interim_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)) {
  if (file_ || errno != EOPNOTSUPP) return;
  file_ = Fd(open(interim_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  has_name_ = static_cast<bool>(file_);
}

AtomicFile::~AtomicFile() {
  if (has_name_) unlink(interim_.c_str());
}

bool AtomicFile::publish_as(const std::filesystem::path& path) {
  if (has_name_) return rename(interim_.c_str(), path.c_str()) == 0;
  const std::string self = "/proc/self/fd/" + std::to_string(fd());
  // To replace a file would take a rename, and so a second name, which a kill would leave behind.
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace bulkhead::os
