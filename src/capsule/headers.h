#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/state/recipe.h"
#include "capsule/capsule.h"

// How a build's headers get into a capsule, and how a later build finds them.
namespace bulkhead::capsule {

// A build finds a capsule's headers in this folder of its working directory.
inline constexpr std::string_view kHeaderFolder = "include";

// A unit as the program gave it to its driver.
struct Compilation {
  Unit unit;
  state::Inputs inputs;
  std::vector<Header> embedded_headers;  // Those of clCompileProgram.
};

// Copies in the files that the units include, keeping their places relative to each other, and points the
// -I options at the copies. If not all of those files are known, the -I options stay as well.
Program gather(std::vector<Compilation> compilations, std::optional<std::string> link_options);

// The unit's options, after a -I for each of its include folders.
std::string options_with_headers(const Unit& unit);

}  // namespace bulkhead::capsule
