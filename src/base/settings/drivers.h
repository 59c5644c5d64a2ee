#pragma once

#include <string>
#include <vector>

#include "base/settings/loader.h"
#include "base/settings/settings.h"

namespace bulkhead::settings {

// A file that registers a driver with the ICD loaders.
struct IcdFile {
  std::string path;
  std::string library;  // Empty if it names none, or cannot be read.
};

bool is_bulkhead(const std::string& library);

// Whether a value of --driver names an .icd file, and not a library.
bool is_icd_file(const std::string& name);

// The library that a value of --driver stands for.
std::string library_named(const std::string& name);

// What the loader reads if OCL_ICD_VENDORS is unset.
std::string default_vendors_folder(const Loader& loader = {});

// Lists the files unsorted, as the loaders read them. This and the functions below throw if memory or
// descriptors run out.
std::vector<IcdFile> icd_files_in(const std::string& folder, const Loader& loader = {});

// The libraries that the loader would open in this process, with the variables as they are now.
std::vector<std::string> libraries_opened_by(const Loader& loader);

// The real drivers that one loader would find. Unlike real_drivers(), this ignores --driver.
std::vector<std::string> drivers_of(const Loader& loader, const Settings& settings);

// What OCL_ICD_VENDORS would be without Bulkhead; empty for the loader's default.
std::string real_icd_vendors(const Settings& settings);

// Names the folder, .icd file or library in which real_drivers() looks, for use in messages.
std::string real_drivers_origin(const Settings& settings);

}  // namespace bulkhead::settings
