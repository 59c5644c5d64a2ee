// Finds drivers by the rules of the ICD loaders: ocl-icd's, Khronos' and the CUDA toolkit's.
#include "settings/drivers.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "os/read.h"
#include "os/text.h"
#include "settings/settings.h"
#include "settings/values.h"

namespace bulkhead::settings {
namespace {

namespace fs = std::filesystem;
using Libraries = std::vector<std::string>;

std::atomic<const void*> loader_code{nullptr};

// ocl-icd does, so far. Each loader holds the names of the variables that it reads.
bool loader_ignores_filenames() {
  Dl_info loader{};
  if (loader_code == nullptr || dladdr(loader_code, &loader) == 0) return false;
  const std::string image = os::read_file(loader.dli_fname);
  return image.find("OCL_ICD_PLATFORM_SORT") != std::string::npos &&
         image.find("OCL_ICD_FILENAMES") == std::string::npos;
}

bool is_bulkhead(const std::string& library) {
  return fs::path(library).filename().string().starts_with("libbulkhead.so");
}

// Unreadable files are skipped, as loaders skip them. Running out of memory or descriptors is an error,
// because a driver would otherwise vanish unnoticed.
void throw_if_out_of_resources(int error, const fs::path& path) {
  if (error == ENOMEM || error == EMFILE || error == ENFILE)
    throw std::system_error(error, std::generic_category(), "looking for drivers in " + path.string());
}

// The library on the first line of an .icd file; empty if there is none.
std::string library_in(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return {};
  std::string line;
  errno = 0;
  std::ifstream stream(file);
  if (!std::getline(stream, line)) throw_if_out_of_resources(errno, file);
  return line.erase(line.find_last_not_of(" \t\r") + 1);
}

// What a value of OCL_ICD_VENDORS names: a folder of .icd files, one such file, or a library.
Libraries vendor_libraries(const std::string& vendors) {
  Libraries libraries;
  std::error_code error;
  if (vendors.empty() || vendors.ends_with('/') || fs::is_directory(vendors, error)) {
    for (const IcdFile& file : icd_files_in(vendors.empty() ? default_vendors_folder() : vendors))
      libraries.push_back(file.library);
  } else if (vendors.ends_with(".icd")) {
    const bool bare = vendors.find('/') == std::string::npos;
    const std::string by_default = bare ? library_in(fs::path(default_vendors_folder()) / vendors) : "";
    libraries.push_back(by_default.empty() ? library_in(vendors) : by_default);
  } else {
    libraries.push_back(vendors);
  }
  std::erase(libraries, "");
  return libraries;
}

// The library that an .icd file given to --driver names. A loader would skip a bad file, but the user chose
// this one, so that is an error.
std::string library_in_chosen(const std::string& name) {
  std::error_code ignored;
  const bool is_installed = name.find('/') == std::string::npos && !fs::exists(name, ignored);
  const fs::path file = is_installed ? fs::path(default_vendors_folder()) / name : fs::path(name);
  const auto refusal = [&](std::string_view cause) {
    return std::runtime_error(fmt::format(
        "--driver {} {}; give a driver's library, or an .icd file whose first line names one", name, cause));
  };
  if (!fs::exists(file, ignored))
    throw refusal(is_installed ? "is neither here nor in " + default_vendors_folder() : "does not exist");

  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string line = library_in(file);
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  const fs::path library = trimmed(line);
  if (library.empty()) throw refusal("cannot be read, or has an empty first line");
  if (line.find('\0') != std::string::npos) throw refusal("is not UTF-8 text");

  // dlopen would resolve a relative path from the working directory, so prefer a library beside the .icd
  // file. A bare name is left for dlopen to search for.
  const fs::path beside = file.parent_path() / library;
  return library.has_parent_path() && fs::exists(beside, ignored) ? beside : library;
}

}  // namespace

void note_loader(const void* code) {
  const void* none = nullptr;
  loader_code.compare_exchange_strong(none, code);
}

bool is_icd_file(const std::string& name) { return is_word(fs::path(name).extension().string(), ".icd"); }

std::string default_vendors_folder() {
  const std::string moved = variable_value("OPENCL_VENDOR_PATH");
  return moved.empty() ? "/etc/OpenCL/vendors" : moved;
}

std::vector<IcdFile> icd_files_in(const std::string& folder) {
  std::vector<IcdFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().extension() == ".icd") files.push_back({entry->path(), library_in(entry->path())});
  }
  throw_if_out_of_resources(error.value(), folder);
  return files;
}

std::string real_icd_vendors(const Settings& settings) {
  std::string vendors = variable_value("OCL_ICD_VENDORS");
  if (vendors.empty()) return vendors;
  const Libraries libraries = vendor_libraries(vendors);
  const bool only_bulkhead = !libraries.empty() && std::ranges::all_of(libraries, is_bulkhead);
  return only_bulkhead ? settings.saved_icd_vendors : vendors;
}

std::string real_drivers_origin(const Settings& settings) {
  if (!settings.drivers.empty()) return "--driver";
  const std::string vendors = real_icd_vendors(settings);
  return vendors.empty() ? default_vendors_folder() : vendors;
}

std::vector<std::string> real_drivers(const Settings& settings) {
  Libraries named;
  for (const std::string& name : settings.drivers)
    named.push_back(is_icd_file(name) ? library_in_chosen(name) : name);
  if (named.empty()) {
    named = os::split(variable_value("OCL_ICD_FILENAMES"), ':');
    if (named.empty()) named = settings.saved_icd_filenames;
    // A job's devices may have been chosen from those drivers, and it sees no others.
    if (!named.empty() && settings.job.empty() && loader_ignores_filenames()) named.clear();
    std::ranges::move(vendor_libraries(real_icd_vendors(settings)), std::back_inserter(named));
  }
  Libraries drivers;
  for (const std::string& library : named) {
    const auto is_same = [&](const std::string& other) {
      std::error_code ignored;
      return other == library || fs::equivalent(other, library, ignored);
    };
    if (!is_bulkhead(library) && std::ranges::none_of(drivers, is_same)) drivers.push_back(library);
  }
  return drivers;
}

}  // namespace bulkhead::settings
