#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>

namespace bulkhead::report {

// Where the program called OpenCL: its innermost return addresses. There are several, because the first may
// lie in a header's wrapper, such as cl::Buffer's constructor. Sites that differ can have the same text.
class CallSite {
 public:
  // Records the frames outside this library and the ICD loader. Unwinding is costly, so call it only under
  // --leaks.
  static CallSite capture();

  // "mapper.cpp:41"; without debug information, "map() (mapper+0x1a2b)". Empty for a default CallSite.
  // The first call loads the debug information of the whole process, in this process.
  std::string text() const;

  auto operator<=>(const CallSite&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  std::array<std::uintptr_t, 4> frames_{};
};

}  // namespace bulkhead::report
