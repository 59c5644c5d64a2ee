#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/report/finding.h"

namespace bulkhead::checks {

// Advice for a bad access that fits a common cause; otherwise empty.
std::string hint_for(const report::Finding& access, const report::LaunchFacts& launch);

// Past this much private memory for each work-item, no GPU runs a kernel, and a CPU's stack soon overflows.
constexpr std::uint64_t kMostPrivateBytes = std::uint64_t{512} << 10;
// Advice for a launch that has failed, if its private variables may be why; otherwise empty.
std::string private_memory_hint(std::uint64_t private_bytes, const report::LaunchFacts& launch);

// An argument's bytes as a value of that type, such as "1.5" or "(1, 2)"; in hexadecimal if it is no number
// or vector.
std::string value_text(std::string_view type, std::string_view bytes);

}  // namespace bulkhead::checks
