#pragma once

#include <string>
#include <vector>

#include "base/settings/loader.h"
#include "base/settings/settings.h"

namespace bulkhead::settings {

struct IcdFile {
  std::string path;
  std::string library;  // Empty if it names none, or cannot be read.
};

bool is_bulkhead(const std::string& library);

// Whether a value of --driver names an .icd file, and not a library.
bool is_icd_file(const std::string& name);

// What the loader reads if OCL_ICD_VENDORS is unset.
std::string default_vendors_folder(const Loader& loader = {});

// Unsorted, as the loaders read them. Throws if memory or descriptors run out, as do the functions below.
std::vector<IcdFile> icd_files_in(const std::string& folder, const Loader& loader = {});

// All that the loader would open in this process, with the variables as they are now.
std::vector<std::string> libraries_opened_by(const Loader& loader);

// The part of real_drivers() that comes through one loader, without regard to --driver.
std::vector<std::string> drivers_of(const Loader& loader, const Settings& settings);

// What OCL_ICD_VENDORS would be without Bulkhead; empty for the loader's default.
std::string real_icd_vendors(const Settings& settings);

// The .icd files' folder, or the file or library, that real_drivers() reads. For messages.
std::string real_drivers_origin(const Settings& settings);

}  // namespace bulkhead::settings
