#include "cli/diagnosis/text.h"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string_view>
#include <vector>

namespace bulkhead::diagnosis {

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return lines;
}

bool mentions(std::string_view code, std::string_view name) {
  const auto is_part_of_name = [&](std::size_t at) {
    return at < code.size() && (code[at] == '_' || std::isalnum(static_cast<unsigned char>(code[at])) != 0);
  };
  if (name.empty()) return false;
  for (std::size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    if ((at == 0 || !is_part_of_name(at - 1)) && !is_part_of_name(at + name.size())) return true;
  }
  return false;
}

}  // namespace bulkhead::diagnosis
