#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace bulkhead::test {

using Path = std::filesystem::path;

Path this_executable();

// A path in the build tree, such as "bin/bulkhead". It is found from the running executable, which lies
// one folder down, so a tree that was copied to another machine works there.
Path built(const Path& relative);

// Makes a temporary folder, and removes it with all its contents on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

// The whole file; empty if it cannot be read.
std::string read_file(const Path& path);

// Makes the parent folders too. Returns `path`.
Path write_file(const Path& path, std::string_view contents);

}  // namespace bulkhead::test
