#pragma once

#include <filesystem>
#include <string>

#include "base/settings/settings.h"

namespace bulkhead::cli {

// For a running program that enables Bulkhead in itself, and has started this command to learn how. Returns
// the changes to its environment, each as NAME=VALUE or NAME and a zero byte. Its reports will be appended to
// the file "inbox" in `folder`. Throws if it is too late.
std::string changes_for_parent(const settings::Settings& settings, const std::filesystem::path& folder);

// Passes --tell-parent on to the library in that program. Does nothing if the program has yet to use OpenCL.
void tell_parent(const std::string& news, const settings::Settings& settings);

// The lines of --summary, for what that program and its children have done so far.
std::string summary_of_parent(const settings::Settings& settings);

}  // namespace bulkhead::cli
