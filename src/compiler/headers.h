#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::compiler {

constexpr std::size_t kMostHeaderBytes = std::size_t{64} << 20;

// The files that a build may include. Drivers differ in where they look first, so this has every file that
// any of them might take.
struct Headers {
  struct Match {
    std::filesystem::path spelled;      // The folder and the name, as they were given.
    std::filesystem::path path;         // Absolute and normal.
    std::optional<std::size_t> folder;  // Which include folder had it.
    bool in_working_directory = false;
    bool named_in_full = false;  // The directive gave an absolute path.
    bool operator==(const Match&) const = default;
  };

  std::vector<Match> matches;                          // In the order of search, with repeats.
  std::map<std::filesystem::path, std::string> texts;  // By Match::path.
  bool complete = true;                                // False if the build may depend on something else too.
  bool all_found = true;   // False if a name matched no file. It may be unused, or the driver's own.
  bool too_large = false;  // Past kMostHeaderBytes, and so not complete.

  bool operator==(const Headers&) const = default;
};

Headers find_headers(const std::vector<std::string_view>& sources,
                     const std::filesystem::path& working_directory,
                     const std::vector<std::string>& include_folders);

}  // namespace bulkhead::compiler
