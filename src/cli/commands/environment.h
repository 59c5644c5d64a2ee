#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings/settings.h"

// The command line prepares the program's environment by changing its own.
namespace bulkhead::cli {

// Sets an environment variable, or unsets it if `value` is empty.
void set_variable(const std::string& name, const std::string& value);

// Sets the variable of the setting with that name.
void set_setting(std::string_view name, const std::string& value);

// Adds an item to the variable of a setting that is a list, unless it is there already.
void add_to_setting(std::string_view name, const std::string& item);

// Warns about each unknown BULKHEAD_ variable, and tells the processes below not to repeat that.
void warn_about_unknown_variables();

// Makes the paths in the settings' variables absolute, so that they survive a change of working directory.
void make_paths_absolute();

// Makes the ICD loaders find Bulkhead and nothing else, and saves what they would have found.
// Returns the names of the variables that it set or unset, other than those of settings.
// `scratch` is as for vendors_folder().
std::vector<std::string> redirect_loaders(const settings::Settings& settings,
                                          const std::filesystem::path& scratch = {});

// Throws if the loaders that this command follows have no driver, or --driver is wrong.
void require_drivers(const settings::Settings& settings);

// Throws if a program on this node could not run with these settings.
void require_usable(const settings::Settings& settings);

// Throws unless reports can be appended to the file, which it creates if need be.
void require_writable_report(const std::string& path);

// Starts the file of --trace anew, unless an enclosing run has. Throws if it cannot be written.
void prepare_trace(const settings::Settings& settings);

}  // namespace bulkhead::cli
