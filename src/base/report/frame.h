#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::report {

// One call in the program's stack, in any language. What is not known is empty or zero.
struct Frame {
  int line = 0;
  std::string function;
  std::string file;
  std::string module;  // With `offset`, for native code that has no `file`.
  std::uintptr_t offset = 0;
  bool is_wrapper = false;    // It is in a header or a binding, such as cl::Buffer or PyOpenCL.
  bool is_framework = false;  // It is in what calls the user's code, such as pytest or JUnit.

  auto operator<=>(const Frame&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Innermost first.
using Frames = std::vector<Frame>;

inline constexpr std::size_t kMostFrames = 32;

// For telling wrappers and bindings by their names.
bool starts_with_any(std::string_view name, std::span<const char* const> prefixes);

// Less the frames that only lead to the user's own.
std::span<const Frame> without_frameworks(const Frames& frames);

// The innermost frame that is the user's: "mapper.cpp:41", or without debug information
// "map() (mapper+0x1a2b)". Empty if there are no frames.
std::string site_of(const Frames& frames);

// The innermost few, a line each, indented to stand under a line of a report, and escaped.
std::string stack_text(const Frames& all);

}  // namespace bulkhead::report
