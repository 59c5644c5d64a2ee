#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/report/frame.h"

namespace bulkhead::report {

// Innermost first. Each is one less than the true return address, so that it lies in the call.
using ReturnAddresses = std::vector<std::uintptr_t>;

// This thread's innermost frames outside this library and the ICD loader.
ReturnAddresses unwind(std::size_t most);

// The bytes from an address in one of this thread's frames to the end of that frame.
std::optional<std::size_t> room_in_frame(const void* address);

// A static variable, as its module's symbols have it.
struct Variable {
  std::string name;
  std::size_t size = 0;
  std::size_t offset = 0;  // Of the address that was asked about.
};
std::optional<Variable> variable_at(const void* address);

// Those inside the first that belongs to an interpreter, a binding or generated code.
ReturnAddresses inside_binding(const ReturnAddresses& addresses);

// With inlined calls, and up to main().
Frames symbolize(const ReturnAddresses& addresses);

}  // namespace bulkhead::report
