#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/report/finding.h"

namespace bulkhead::checks {

// Advice for a finding whose numbers show a common cause; otherwise empty.
std::string hint_for(const report::Finding& access, const report::LaunchFacts& launch);
// The same, only for a missing test of the edge. All findings that one such test would stop get the same
// text.
std::string guard_hint(const report::Finding& access, const report::LaunchFacts& launch);
// The same, for a buffer of `length` elements in which the launch has left a run unwritten.
std::string unwritten_hint(std::uint64_t first_unwritten, std::uint64_t length,
                           const report::LaunchFacts& launch);

// Past this much private memory for each work-item, no GPU runs a kernel, and a CPU's stack soon overflows.
constexpr std::uint64_t kMostPrivateBytes = std::uint64_t{512} << 10;
// Advice for a launch that has failed, if its private variables may be why; otherwise empty.
std::string private_memory_hint(std::uint64_t private_bytes, const report::LaunchFacts& launch);

// An argument's bytes as a value of that type, such as "1.5" or "(1, 2)"; in hexadecimal if it is no number
// or vector.
std::string value_text(std::string_view type, std::string_view bytes);

}  // namespace bulkhead::checks
