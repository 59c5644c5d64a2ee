#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "base/os/atomic_file.h"

namespace bulkhead::cli {

// A file that a flag names for a command's result. It is private to the user, since it holds a capsule's
// data, and it replaces an older file only once it is whole.
class OutputFile {
 public:
  // Throws at once if it cannot be written, or if it would replace a capsule or a kernel's source.
  OutputFile(std::string flag, const std::filesystem::path& path);

  // `fill` gets the descriptor.
  void write(const std::function<void(int)>& fill);

 private:
  [[noreturn]] void refuse(const std::string& because) const;

  std::string flag_;
  std::filesystem::path path_;
  std::filesystem::path interim_;
  os::AtomicFile file_;
};

}  // namespace bulkhead::cli
