#pragma once

#include <cstddef>

namespace bulkhead::drivers {

// Our own fills repeat their pattern at most this often, well within a driver's 32-bit counter.
constexpr std::size_t kMostFillRepeats = std::size_t{1} << 28;

}  // namespace bulkhead::drivers
