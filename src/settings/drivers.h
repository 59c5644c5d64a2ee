#pragma once

#include <string>
#include <vector>

#include "settings/settings.h"

namespace bulkhead::settings {

struct IcdFile {
  std::string path;
  std::string library;  // Empty if it names none, or cannot be read.
};

// `code` is an address in the loader that has loaded the library. From then on, real_drivers() follows its
// rules.
void note_loader(const void* code);

// Whether a value of --driver names an .icd file, and not a library.
bool is_icd_file(const std::string& name);

std::string default_vendors_folder();

// Unsorted, as the loaders read them. Throws if memory or descriptors run out, as do the functions below.
std::vector<IcdFile> icd_files_in(const std::string& folder);

// What OCL_ICD_VENDORS would be without Bulkhead; empty for the loader's default.
std::string real_icd_vendors(const Settings& settings);

// The .icd files' folder, or the file or library, that real_drivers() reads. For messages.
std::string real_drivers_origin(const Settings& settings);

}  // namespace bulkhead::settings
