#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "capsule/capsule.h"

namespace bulkhead::diagnosis {

using Path = std::filesystem::path;

// A private temporary folder, removed with this object.
class ScratchFolder {
 public:
  explicit ScratchFolder(const Path& parent = std::filesystem::temp_directory_path());
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

// At most the first `limit` bytes; empty if there is no such file.
std::string read_start(const Path& file, std::size_t limit = std::size_t{4} << 20);

// Never replaces a file or follows a link to one. Throws std::system_error.
void write_new_file(const Path& file, std::string_view contents);

// Puts the headers where a build that runs in `folder` finds them.
void unpack_headers(const capsule::Program& program, const Path& folder);

}  // namespace bulkhead::diagnosis
