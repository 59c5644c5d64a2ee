#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::os {

// Leaves out empty items.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace bulkhead::os
