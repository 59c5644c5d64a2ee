#include "cli/commands/likely_loaders.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/os/read.h"
#include "base/os/text.h"
#include "base/settings/drivers.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"

namespace bulkhead::cli {
namespace {

namespace fs = std::filesystem;
using settings::Loader;
using settings::variable_value;

std::vector<fs::path> entries_named(const fs::path& folder, std::string_view start) {
  std::vector<fs::path> paths = os::list_folder(folder);
  std::erase_if(paths, [&](const fs::path& path) { return !path.filename().string().starts_with(start); });
  return paths;
}

std::optional<Loader> loader_of_wheel(const fs::path& pyopencl) {
  if (pyopencl.empty()) return std::nullopt;
  const std::vector<fs::path> files = entries_named(pyopencl / ".libs", "libOpenCL");
  return files.empty() ? std::nullopt : Loader::in_file(files.front());
}

std::optional<Loader> loader_of_environment(const fs::path& prefix) {
  std::error_code ignored;
  if (prefix.empty() ||
      !(fs::exists(prefix / "pyvenv.cfg", ignored) || fs::exists(prefix / "conda-meta", ignored)))
    return std::nullopt;
  for (const fs::path& python : entries_named(prefix / "lib", "python")) {
    if (std::optional<Loader> loader = loader_of_wheel(python / "site-packages/pyopencl")) return loader;
  }
  return Loader::in_file(prefix / "lib/libOpenCL.so.1");
}

// The loader of a program that brings none.
Loader system_loader() {
  for (const std::string& folder : os::split(variable_value("LD_LIBRARY_PATH"), ':')) {
    if (std::optional<Loader> loader = Loader::in_file(fs::absolute(folder) / "libOpenCL.so.1"))
      return *loader;
  }
  return {};
}

}  // namespace

std::vector<Loader> loaders_at_hand() {
  // From a wheel, this command is site-packages/bulkhead/bin/bulkhead.
  std::error_code ignored;
  const fs::path packages =
      fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path().parent_path();
  std::vector<Loader> loaders{system_loader()};
  for (const std::optional<Loader>& loader :
       {loader_of_wheel(variable_value("PYOPENCL_HOME")), loader_of_wheel(packages / "pyopencl"),
        loader_of_environment(variable_value("VIRTUAL_ENV")),
        loader_of_environment(variable_value("CONDA_PREFIX"))}) {
    if (loader && std::ranges::count(loaders, *loader) == 0) loaders.push_back(*loader);
  }
  return loaders;
}

Loader likely_loader_of(const fs::path& program, const settings::Settings& settings) {
  const auto has_drivers = [&](const Loader& loader) {
    return !settings::drivers_of(loader, settings).empty();
  };
  const fs::path prefix = fs::absolute(program).lexically_normal().parent_path().parent_path();
  if (const std::optional<Loader> own = loader_of_environment(prefix)) return *own;
  const std::vector<Loader> loaders = loaders_at_hand();
  const auto found = std::ranges::find_if(loaders, has_drivers);
  return found != loaders.end() ? *found : loaders.front();
}

bool is_launcher(const fs::path& program) {
  std::string start(2, '\0');
  std::ifstream(program).read(start.data(), std::ssize(start));
  constexpr std::array kNames{"env", "sh", "bash", "dash", "zsh"};
  return start == "#!" || std::ranges::count(kNames, program.filename().string()) != 0;
}

}  // namespace bulkhead::cli
