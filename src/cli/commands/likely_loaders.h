#pragma once

#include <filesystem>
#include <vector>

#include "base/settings/loader.h"
#include "base/settings/settings.h"

// Only the library learns which loader a program has. These guesses serve the commands that need drivers
// before any program runs, and never decide which drivers a program gets.
namespace bulkhead::cli {

// The system's, and then those of the user's Python or conda environment.
std::vector<settings::Loader> loaders_at_hand();

// That of the environment whose `bin` holds the program. Otherwise, the first at hand that has a driver.
settings::Loader likely_loader_of(const std::filesystem::path& program, const settings::Settings& settings);

// Whether it is a script, a shell or `env`, whose own place says nothing of the loader that will be used.
bool is_launcher(const std::filesystem::path& program);

}  // namespace bulkhead::cli
