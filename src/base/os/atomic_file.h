#pragma once

#include <filesystem>

#include "base/os/fd.h"

namespace bulkhead::os {

// Writes a private file that gets its name only once it is complete, so that a kill leaves nothing behind. On
// a file system that has no unnamed files, such as NFS, it is called `interim` until then.
class AtomicFile {
 public:
  // Check the result: errno says why it is empty.
  explicit AtomicFile(std::filesystem::path interim);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  explicit operator bool() const { return static_cast<bool>(file_); }
  int fd() const { return file_.get(); }

  // In the same folder. False, with errno set, if that failed, as it may if the name is taken.
  bool publish_as(const std::filesystem::path& path);

 private:
  std::filesystem::path interim_;
  Fd file_;
  bool has_name_ = false;
};

}  // namespace bulkhead::os
