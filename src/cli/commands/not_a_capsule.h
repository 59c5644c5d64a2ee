#pragma once

#include <filesystem>

#include "cli/commands/command.h"

namespace bulkhead::cli {

// For a path that could not be loaded as a capsule. If it is something else that users mistake for one, such
// as a report file, this throws an error that says what it is and what to type.
void refuse_mistaken_file(const std::filesystem::path& path, const Arguments& arguments);

}  // namespace bulkhead::cli
