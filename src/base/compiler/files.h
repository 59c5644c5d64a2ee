#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

namespace bulkhead::compiler {

// For all the files of one build.
constexpr std::size_t kMostIncludedBytes = std::size_t{64} << 20;

// What an #include would get from that path; nothing if no file is there. Throws std::runtime_error if that
// cannot be known: for a pipe or a device, a file of more than `most` bytes, or a path that is not absolute.
std::optional<std::string> read_included(const std::filesystem::path& file,
                                         std::size_t most = kMostIncludedBytes);

}  // namespace bulkhead::compiler
