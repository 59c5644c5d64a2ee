// Finds drivers by the rules of the ICD loaders: ocl-icd's, Khronos' and the CUDA toolkit's.
#include "base/settings/drivers.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/os/text.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"

namespace bulkhead::settings {
namespace {

namespace fs = std::filesystem;
using Libraries = std::vector<std::string>;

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
Libraries vendor_libraries(const std::string& vendors, const Loader& loader = {}) {
  Libraries libraries;
  std::error_code error;
  if (vendors.empty() || vendors.ends_with('/') || fs::is_directory(vendors, error)) {
    for (const std::string& folder :
         {vendors.empty() ? default_vendors_folder(loader) : vendors, loader.bundled_folder}) {
      for (const IcdFile& file : icd_files_in(folder, loader)) libraries.push_back(file.library);
    }
  } else if (vendors.ends_with(".icd")) {
    const bool bare = vendors.find('/') == std::string::npos;
    const std::string by_default = bare ? library_in(fs::path(default_vendors_folder(loader)) / vendors) : "";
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

// dlopen passes over these. NVIDIA's containers put a folder of them first in LD_LIBRARY_PATH.
bool is_for_32_bits(const fs::path& file) {
  std::array<char, EI_NIDENT> header{};
  std::ifstream(file).read(header.data(), header.size());
  return header[EI_CLASS] == ELFCLASS32;
}

// The file that the loader's dlopen would find, unless the worker's would find it too.
std::string located(const std::string& library, const Loader& loader) {
  if (library.find('/') != std::string::npos) return library;
  for (const std::string& folder : loader.library_folders) {
    std::error_code error;
    const fs::path file = fs::canonical(folder, error) / library;
    if (!error && fs::is_regular_file(file, error) && !is_for_32_bits(file)) return file;
  }
  return library;
}

// conda-forge's cuda-opencl registers its loader as a driver, and other loaders skip that. In a worker it
// would load Bulkhead again.
bool is_loader(const std::string& library) {
  return fs::path(library).filename().string().starts_with("libOpenCL") && Loader::in_file(library);
}

void add_driver(Libraries& drivers, const std::string& library) {
  const auto is_same = [&](const std::string& other) {
    std::error_code ignored;
    return other == library || fs::equivalent(other, library, ignored);
  };
  if (!is_bulkhead(library) && std::ranges::none_of(drivers, is_same)) drivers.push_back(library);
}

}  // namespace

bool is_bulkhead(const std::string& library) {
  return fs::path(library).filename().string().starts_with("libbulkhead.so");
}

bool is_icd_file(const std::string& name) { return is_word(fs::path(name).extension().string(), ".icd"); }

std::string default_vendors_folder(const Loader& loader) {
  std::string moved = loader.reads_vendor_path ? variable_value("OPENCL_VENDOR_PATH") : "";
  if (!moved.empty()) return moved;
  return loader.vendors_folder.empty() ? kSystemVendorsFolder : loader.vendors_folder;
}

std::vector<IcdFile> icd_files_in(const std::string& folder, const Loader& loader) {
  std::vector<IcdFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().extension() == ".icd") {
      files.push_back({entry->path(), library_in(entry->path())});
    } else if (loader.reads_subfolders) {
      std::ranges::move(icd_files_in(entry->path(), loader), std::back_inserter(files));
    }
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
  return vendors.empty() ? default_vendors_folder(loaders().front()) : vendors;
}

std::vector<std::string> libraries_opened_by(const Loader& loader) {
  Libraries named = os::split(loader.reads_filenames ? variable_value("OCL_ICD_FILENAMES") : "", ':');
  std::ranges::move(vendor_libraries(variable_value("OCL_ICD_VENDORS"), loader), std::back_inserter(named));
  return named;
}

std::vector<std::string> drivers_of(const Loader& loader, const Settings& settings) {
  Libraries named = os::split(variable_value("OCL_ICD_FILENAMES"), ':');
  if (named.empty()) named = settings.saved_icd_filenames;
  // A job's devices may have been chosen from those drivers, and it sees no others.
  if (!loader.reads_filenames && settings.job.empty()) named.clear();
  std::ranges::move(vendor_libraries(real_icd_vendors(settings), loader), std::back_inserter(named));
  Libraries drivers;
  for (const std::string& name : named) {
    const std::string library = located(name, loader);
    if (std::ranges::count(loader.uncontained, name) == 0 && !is_loader(library))
      add_driver(drivers, library);
  }
  return drivers;
}

std::string library_named(const std::string& name) {
  return is_icd_file(name) ? library_in_chosen(name) : name;
}

std::vector<std::string> real_drivers(const Settings& settings) {
  Libraries drivers;
  for (const std::string& name : settings.drivers) add_driver(drivers, library_named(name));
  if (!settings.drivers.empty()) return drivers;
  for (const Loader& loader : loaders()) {
    for (const std::string& library : drivers_of(loader, settings)) add_driver(drivers, library);
  }
  return drivers;
}

}  // namespace bulkhead::settings
