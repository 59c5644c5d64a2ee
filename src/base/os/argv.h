#pragma once

#include <string>
#include <vector>

namespace bulkhead::os {

// For exec and posix_spawn, which change none of the strings.
inline std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace bulkhead::os
