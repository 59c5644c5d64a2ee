#include "base/compiler/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/os/fd.h"
#include "base/os/read.h"

namespace bulkhead::compiler {

std::optional<std::string> read_included(const std::filesystem::path& file, std::size_t most) {
  struct stat status {};
  const bool exists = stat(file.c_str(), &status) == 0;
  if (file.is_absolute() && (exists ? S_ISDIR(status.st_mode) : errno == ENOENT || errno == ENOTDIR))
    return std::nullopt;
  if (file.is_absolute() && exists && S_ISREG(status.st_mode)) {
    const os::Fd opened(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (std::optional<std::string> text = os::read_to_end(opened.get(), most)) return text;
  }
  throw std::runtime_error("cannot keep a copy of " + file.string());
}

}  // namespace bulkhead::compiler
