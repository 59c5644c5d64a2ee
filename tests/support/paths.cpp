#include "support/paths.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "base/os/fd.h"

namespace bulkhead::test {

Path this_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

Path built(const Path& relative) { return this_executable().parent_path().parent_path() / relative; }

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "bulkhead-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) os::throw_errno("making " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const Path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

Path write_file(const Path& path, std::string_view contents) {
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents).flush()) throw std::runtime_error("cannot write " + path.string());
  return path;
}

}  // namespace bulkhead::test
