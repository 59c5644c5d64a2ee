#include "base/os/read.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "base/os/fd.h"
#include "base/os/text.h"

namespace bulkhead::os {
namespace {

int open_small_file(const std::string& path) { return open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); }

std::string text_of(const Fd& file) { return read_to_end(file.get(), std::size_t{16} << 20).value_or(""); }

}  // namespace

std::optional<std::string> read_to_end(int fd, std::size_t most) {
  std::string bytes;
  std::size_t size = 0;
  while (size <= most) {
    if (size == bytes.size()) bytes.resize(std::min(std::max<std::size_t>(2 * size, 4096), most + 1));
    const ssize_t got = read(fd, &bytes[size], bytes.size() - size);
    if (got == 0) {
      bytes.resize(size);
      return bytes;
    }
    if (got < 0 && errno != EINTR) break;
    size += std::max<ssize_t>(got, 0);
  }
  return std::nullopt;
}

std::string read_file(const std::string& path) { return text_of(Fd(open_small_file(path))); }

std::string read_file_or_throw(const std::string& path) {
  return text_of(Fd::checked(open_small_file(path), "reading " + path));
}

std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

std::string status_field(const std::string& status, const std::string& name) {
  const std::size_t line = ('\n' + status).find('\n' + name + ":\t");
  if (line == std::string::npos) return {};
  const std::size_t first = line + name.size() + 2;
  return status.substr(first, status.find('\n', first) - first);
}

std::vector<std::string> read_words(const std::string& path) { return split(read_file(path), '\0'); }

std::vector<std::string> command_line(const std::string& process) {
  return read_words("/proc/" + process + "/cmdline");
}

}  // namespace bulkhead::os
