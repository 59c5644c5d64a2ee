#include "cli/commands/installation.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>
#include "base/settings/drivers.h"
#include "base/settings/values.h"
#include "client/supervisor/worker_process.h"

namespace bulkhead::cli {
namespace {

namespace fs = std::filesystem;

bool names_library(const fs::path& folder, const fs::path& library) {
  std::string line;
  std::ifstream file(folder / "bulkhead.icd");
  std::error_code ignored;
  return std::getline(file, line) && fs::equivalent(line, library, ignored);
}

// Creates a vendors folder that names `library`. It is renamed into place, because many ranks may start at
// once, and is readable by all whatever the umask.
void try_to_create(const fs::path& folder, const fs::path& library) {
  const fs::path pending = fmt::format("{}.{:08x}", folder.string(), std::random_device()());
  std::error_code error;
  if (!fs::create_directory(pending, error)) return;
  std::ofstream(pending / "bulkhead.icd") << library.string() << '\n';
  fs::permissions(pending / "bulkhead.icd", fs::perms(0644), error);
  fs::permissions(pending, fs::perms(0755), error);
  if (names_library(pending, library)) fs::rename(pending, folder, error);
  fs::remove_all(pending, error);
}

}  // namespace

fs::path private_folder() {
  fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/bulkhead";
  for (const char* const part : {"libbulkhead.so", "bulkhead-worker"}) {
    if (!fs::exists(folder / part)) {
      throw std::runtime_error(
          fmt::format("{} is missing; install or copy bin/ and lib/ together", (folder / part).string()));
    }
  }
  return folder;
}

void use_installed_workers() { supervisor::worker_path() = private_folder() / "bulkhead-worker"; }

// A loader passes an .icd file's line to dlopen unchanged, so it must be an absolute path or a bare name. The
// path is preferred, because a bare name needs LD_LIBRARY_PATH, which job scripts often overwrite.
VendorsFolder vendors_folder(const fs::path& scratch) {
  const fs::path installed = private_folder();
  const fs::path library = installed / "libbulkhead.so";
  if (names_library(installed / "vendors", library)) return {installed / "vendors"};
  const std::string inherited = settings::variable_value("OCL_ICD_VENDORS");
  if (inherited.ends_with('/') && settings::icd_files_in(inherited).size() == 1 &&
      names_library(inherited, library)) {
    return {fs::absolute(inherited).parent_path()};
  }

  // The installation has moved. It may be mounted at several paths at once, so each gets its own folder.
  const fs::path moved = installed / fmt::format("vendors-{:016x}", fs::hash_value(installed));
  if (!fs::exists(moved)) try_to_create(moved, library);
  if (names_library(moved, library)) return {moved};
  if (!scratch.empty()) {
    const fs::path temporary = fs::absolute(scratch) / moved.filename();
    try_to_create(temporary, library);
    if (!names_library(temporary, library)) throw std::runtime_error("cannot write in " + scratch.string());
    return {temporary};
  }

  if (installed.string().find_first_of(":;$\n") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "{} is read-only and cannot be named in LD_LIBRARY_PATH; move it to a path without ':', ';' or '$'",
        installed.string()));
  }
  return {installed / "vendors-by-name", true};
}

}  // namespace bulkhead::cli
