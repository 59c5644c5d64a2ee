#include "client/icd/own_loader.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "base/os/decoy_library.h"
#include "base/os/libraries.h"
#include "base/os/race_detector.h"
#include "base/os/text.h"
#include "base/report/report.h"
#include "base/settings/drivers.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"

namespace bulkhead::icd {
namespace {

namespace fs = std::filesystem;
using settings::Loader;

// Where a dlopen in that library searches before the system's folders, of which the C library's is the first.
// The worker has neither its RPATH nor the program's.
std::vector<std::string> folders_searched_by(link_map* library) {
  Dl_info libc{};
  if (dladdr(os::find_symbol("gnu_get_libc_version"), &libc) == 0) return {};
  std::vector<std::string> folders;
  for (const std::string& folder : os::search_path_of(library)) {
    std::error_code ignored;
    if (fs::equivalent(folder, fs::path(libc.dli_fname).parent_path(), ignored)) break;
    folders.push_back(fs::absolute(folder));
  }
  return folders;
}

std::optional<Loader> loader_at(const void* code) {
  Dl_info ignored{};
  void* found = nullptr;
  if (dladdr1(code, &ignored, &found, RTLD_DL_LINKMAP) == 0) return std::nullopt;
  auto* const library = static_cast<link_map*>(found);
  std::optional<Loader> loader =
      Loader::in_file(*library->l_name != '\0' ? library->l_name : "/proc/self/exe");
  if (loader) loader->library_folders = folders_searched_by(library);
  return loader;
}

// The PyOpenCL wheel's loader opens Bulkhead, and then the drivers in the wheel whatever any variable says.
// This is the only moment between the two.
void hide_bundled_drivers() {
  const std::string home = settings::variable_value("PYOPENCL_HOME");
  if (home.empty()) return;
  for (const settings::IcdFile& file : settings::icd_files_in(home + "/.libs")) {
    if (!file.library.empty() && !settings::is_bulkhead(file.library)) os::load_decoy_library(file.library);
  }
}

// `bulkhead run` also names the library in OPENCL_LAYERS. It is no layer, but that makes a loader open it
// even after a script has pointed OCL_ICD_VENDORS elsewhere.
bool is_loaded_only_as_a_layer() {
  return std::ranges::any_of(os::split(settings::variable_value("OPENCL_LAYERS"), ':'),
                             settings::is_bulkhead) &&
         std::ranges::none_of(settings::libraries_opened_by(Loader()), settings::is_bulkhead);
}

[[gnu::constructor]] void at_load() try {
  const os::InLibrary ours;
  if (!is_loaded_only_as_a_layer()) return hide_bundled_drivers();
  report::say(
      "this program is not protected, because OCL_ICD_VENDORS was changed after Bulkhead had set it; set it "
      "before `bulkhead run` or enable(), or name the driver with --driver");
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): meet_loader() names a driver that got in.
}

bool is_loaded_driver(const std::string& library) {
  const std::unique_ptr<void, int (*)(void*)> loaded(dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD),
                                                     dlclose);
  const bool is_driver = loaded && dlsym(loaded.get(), "clGetExtensionFunctionAddress") != nullptr;
  dlerror();  // NOLINT(concurrency-mt-unsafe): leaves the program no error of ours.
  return is_driver;
}

std::vector<std::string> uncontained_drivers(const Loader& loader) {
  std::vector<std::string> libraries = settings::libraries_opened_by(loader);
  std::erase_if(libraries,
                [](const auto& each) { return settings::is_bulkhead(each) || !is_loaded_driver(each); });
  return libraries;
}

void say_uncontained(const std::string& library, const Loader& loader) {
  const auto is_it = [&](const settings::IcdFile& file) { return file.library == library; };
  const bool is_bundled = std::ranges::any_of(settings::icd_files_in(loader.bundled_folder), is_it);
  report::say_once(
      "uncontained " + library,
      fmt::format(
          "the driver {} is not contained, because the program's loader opened it beside Bulkhead; {}",
          library,
          is_bundled ? "import pyopencl before any other library uses OpenCL"
                     : "set OCL_ICD_FILENAMES and OCL_ICD_VENDORS before `bulkhead run` or enable(), "
                       "and not after"));
}

}  // namespace

void meet_loader(const void* code) noexcept try {
  const os::InLibrary ours;
  std::optional<Loader> loader = loader_at(code);
  if (!loader) return;
  loader->uncontained = uncontained_drivers(*loader);
  for (const std::string& library : loader->uncontained) say_uncontained(library, *loader);

  static std::atomic_flag has_met_one;
  if (!has_met_one.test_and_set()) settings::follow_loaders({*loader});
  const settings::Settings& settings = settings::current();
  if (!settings.drivers.empty()) return;
  if (loader->vendors_folder.empty() &&
      settings::real_drivers_origin(settings) == settings::kSystemVendorsFolder) {
    report::say_once(
        "folder of the loader",
        fmt::format("cannot tell where {} looks for drivers, so the program gets those in {}; set "
                    "OCL_ICD_VENDORS to its folder",
                    loader->file, settings::kSystemVendorsFolder));
  }
  // A process has one list of platforms.
  const Loader first = settings::loaders().front();
  const std::vector<std::string> own = settings::drivers_of(*loader, settings);
  if (own != settings::drivers_of(first, settings)) {
    report::say_once(
        "loader " + loader->file,
        fmt::format("the program has two loaders, and {} gets the drivers of {} in place of its own "
                    "({}); name those that the program needs with --driver",
                    loader->file, first.file, fmt::join(own, ", ")));
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a bad setting or no memory, which
                                   // discovery will tell.
}

}  // namespace bulkhead::icd
