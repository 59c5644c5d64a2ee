#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::settings {

inline constexpr const char* kSystemVendorsFolder = "/etc/OpenCL/vendors";

// The rules by which one ICD loader, a libOpenCL.so, finds drivers. The defaults stand for an unknown loader,
// and count all that the usual ones would.
struct Loader {
  std::string file;
  // What it reads unless a variable names another folder. Empty if its file does not show that.
  std::string vendors_folder = kSystemVendorsFolder;
  // A folder of .icd files that it reads too, whatever the variables name. The one in PyOpenCL's wheel has
  // it.
  std::string bundled_folder;
  // Where it finds a library that has no slash in its name, before the system's folders.
  std::vector<std::string> library_folders;
  // The drivers that it has opened in this process beside Bulkhead, which the program has already.
  std::vector<std::string> uncontained;
  bool reads_filenames = true;    // OCL_ICD_FILENAMES.
  bool reads_vendor_path = true;  // OPENCL_VENDOR_PATH.
  bool reads_subfolders = false;

  // Nothing if that file is no loader.
  static std::optional<Loader> in_file(const std::filesystem::path& file);

  bool operator==(const Loader&) const = default;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(file, vendors_folder, bundled_folder, library_folders, uncontained, reads_filenames,
            reads_vendor_path, reads_subfolders);
  }
};

// Whose rules real_drivers() follows; at first, one unknown loader's. In a program it is the loader that
// loaded the library. A command has to guess, and may count the drivers of several. Never empty.
std::vector<Loader> loaders();
void follow_loaders(std::vector<Loader> chosen);

}  // namespace bulkhead::settings
