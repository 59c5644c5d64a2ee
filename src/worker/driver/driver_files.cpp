#include "worker/driver/driver_files.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "base/os/libraries.h"
#include "base/os/read.h"
#include "base/os/text.h"

namespace bulkhead::worker {
namespace {

// Its own folder, its run path, LD_LIBRARY_PATH and the system's folders.
std::set<std::string> folders_searched_by(void* driver) {
  std::array<char, PATH_MAX> origin{};
  dlinfo(driver, RTLD_DI_ORIGIN, origin.data());
  std::set<std::string> folders{origin.data()};
  for (const std::string& folder : os::search_path_of(driver)) folders.insert(folder);
  return folders;
}

}  // namespace

std::set<std::string> loaded_libraries() {
  std::set<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
        static_cast<std::set<std::string>*>(found)->emplace(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::set<std::string> libraries_named(std::string_view name, void* driver) {
  std::set<std::string> paths;
  const auto consider = [&](const std::filesystem::path& path) {
    if (path.has_parent_path() && path.filename().native().starts_with(name)) paths.insert(path);
  };
  for (const std::string& folder : folders_searched_by(driver))
    std::ranges::for_each(os::list_folder(folder), consider);
  // The dynamic linker's cache holds each path as a C string.
  for (const std::string& text : os::split(os::read_file("/etc/ld.so.cache"), '\0')) consider(text);
  return paths;
}

std::set<std::string> libclc_files(const std::set<std::string>& libraries) {
  std::set<std::filesystem::path> prefixes{"/usr", "/usr/local"};
  for (const std::filesystem::path library : libraries) prefixes.insert(library.parent_path().parent_path());
  std::set<std::string> paths;
  for (const std::filesystem::path& prefix : prefixes) {
    for (const char* folder : {"lib/clc", "lib64/clc", "share/clc"})
      paths.insert(prefix / folder / "spirv64-mesa3d-.spv");
  }
  return paths;
}

std::string fingerprint_of(const std::set<std::string>& paths) {
  std::set<std::string> files;
  for (const std::filesystem::path path : paths) {
    if (struct stat file{}; stat(path.c_str(), &file) == 0)
      files.insert(fmt::format("{} {} {}", path.filename().native(), file.st_size, file.st_mtime));
  }
  return fmt::format("{}", fmt::join(files, "\n"));
}

}  // namespace bulkhead::worker
