#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::settings {

inline constexpr const char* kSystemVendorsFolder = "/etc/OpenCL/vendors";

// The rules by which one ICD loader, a libOpenCL.so, finds drivers. The defaults stand for an unknown loader,
// which is assumed to find every driver that a usual loader would.
struct Loader {
  std::string file;
  // The folder that it reads unless a variable names another. Empty if the loader's file does not reveal it.
  std::string vendors_folder = kSystemVendorsFolder;
  // A folder of .icd files that it reads too, whatever the variables say. The loader in PyOpenCL's wheel has
  // one.
  std::string bundled_folder;
  // Where it finds a library that has no slash in its name, before the system's folders.
  std::vector<std::string> library_folders;
  // The drivers that it has opened in this process beside Bulkhead. The program reaches those directly.
  std::vector<std::string> uncontained;
  bool reads_filenames = true;    // OCL_ICD_FILENAMES.
  bool reads_vendor_path = true;  // OPENCL_VENDOR_PATH.
  bool reads_subfolders = false;

  // Reads the rules from a loader's library. Returns nothing if the file is not a loader.
  static std::optional<Loader> in_file(const std::filesystem::path& file);

  bool operator==(const Loader&) const = default;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(file, vendors_folder, bundled_folder, library_folders, uncontained, reads_filenames,
            reads_vendor_path, reads_subfolders);
  }
};

// The loaders whose rules real_drivers() follows. The list is never empty, and starts as one unknown loader.
// In a program, it becomes the loader that loaded Bulkhead. A command has to guess, and may follow several.
std::vector<Loader> loaders();
void follow_loaders(std::vector<Loader> chosen);

}  // namespace bulkhead::settings
