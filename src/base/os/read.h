#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::os {

// The rest of a file or pipe. Nothing on an error (a bad descriptor included), or past `most` bytes.
std::optional<std::string> read_to_end(int fd, std::size_t most);

// A small file, such as one in /proc. Empty if it cannot be read at once, or has more than 16 MiB.
std::string read_file(const std::string& path);
// The same, but throws if the file cannot be opened.
std::string read_file_or_throw(const std::string& path);

// The paths of a folder's entries, as far as it can be read.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

// What follows "NAME:" in the text of a /proc/PID/status. Empty if it has no such line.
std::string status_field(const std::string& status, const std::string& name);

// The null-terminated strings in a file such as /proc/self/environ. Empty ones are left out, because a
// program that sets its title pads it with them.
std::vector<std::string> read_words(const std::string& path);
// Of the process that has this name in /proc, beginning with its program.
std::vector<std::string> command_line(const std::string& process = "self");

}  // namespace bulkhead::os
