#pragma once

#include <string_view>
#include <vector>

namespace bulkhead::diagnosis {

// Without their line ends. They point into `text`.
std::vector<std::string_view> lines_of(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// True if `name` stands in `code` as a whole identifier.
bool mentions(std::string_view code, std::string_view name);

}  // namespace bulkhead::diagnosis
