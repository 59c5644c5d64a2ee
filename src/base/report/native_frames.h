#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/report/frame.h"

namespace bulkhead::report {

// Innermost first. Each is one less than the true return address, so that it lies in the call.
using ReturnAddresses = std::vector<std::uintptr_t>;

// This thread's innermost frames outside this library and the ICD loader.
ReturnAddresses unwind(std::size_t most);

// Those inside the first that belongs to an interpreter, a binding or generated code.
ReturnAddresses inside_binding(const ReturnAddresses& addresses);

// With inlined calls, and up to main().
Frames symbolize(const ReturnAddresses& addresses);

}  // namespace bulkhead::report
