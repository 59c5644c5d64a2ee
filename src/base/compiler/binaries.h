#pragma once

#include <string_view>

namespace bulkhead::compiler {

// Whether a program's binary shows that it has no program-scope variables. False for any format but NVIDIA's
// PTX and that of PoCL before version 4.
bool shows_no_variables(std::string_view binary);

}  // namespace bulkhead::compiler
