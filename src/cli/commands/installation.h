#pragma once

#include <filesystem>

namespace bulkhead::cli {

// The folder of libbulkhead.so and bulkhead-worker, beside this executable's. Throws if they are missing.
std::filesystem::path private_folder();
// Has this process start the bulkhead-worker that is there.
void use_installed_workers();

// A folder for OCL_ICD_VENDORS, in which a loader finds Bulkhead and no other driver.
struct VendorsFolder {
  std::filesystem::path path;  // Its one .icd file names libbulkhead.so.
  // The .icd file has the bare name, so LD_LIBRARY_PATH must hold private_folder().
  bool needs_library_path = false;
};

// The folder to put in OCL_ICD_VENDORS. It is inside the installation, so that it outlasts this command and
// serves every node that shares it, unless the variable already names a suitable folder.
// A process that is already running cannot change its LD_LIBRARY_PATH, so it gives a `scratch` folder
// instead.
VendorsFolder vendors_folder(const std::filesystem::path& scratch = {});

}  // namespace bulkhead::cli
