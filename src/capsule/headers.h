#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capsule/capsule.h"

// How a build's headers get into a capsule, and how a later build finds them.
namespace bulkhead::capsule {

// A build finds a capsule's headers in this folder of its working directory.
inline constexpr std::string_view kHeaderFolder = "include";

// A unit as the program gave it to its driver.
struct Compilation {
  Unit unit;
  std::filesystem::path working_folder;
  std::vector<Header> embedded_headers;  // Those of clCompileProgram.
};

// Copies in the files that the units include, keeping their places relative to each other, and points the
// -I options at the copies. A header that a macro names cannot be found; the -I options then stay as well.
Program gather(std::vector<Compilation> compilations, std::optional<std::string> link_options);

// The unit's options, after a -I for each of its include folders.
std::string options_with_headers(const Unit& unit);

}  // namespace bulkhead::capsule
