#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/wire/notices.h"

// Tells from the numbers alone whether the host has given a kernel another type than it declares. Each
// verdict is a clause for a report, and is empty unless a right program would hardly ever give such numbers.
namespace bulkhead::inspection {

// The numbers of a launch that may be the length of a buffer.
struct LaunchNumbers {
  std::vector<std::uint64_t> counts;  // The work-items first, and then the integer arguments.
  std::uint64_t largest_buffer = 0;
};

// For an argument that is no pointer.
std::string wrong_size(const wire::Parameter& parameter, std::size_t size);
std::string wrong_bits(const wire::Parameter& parameter, std::string_view bytes, const LaunchNumbers& launch);
// Whether the value shows that its parameter takes any bits, as a seed does, or numbers that dwindle to zero.
bool takes_odd_values(const wire::Parameter& parameter, std::string_view bytes);

// For a buffer of `size` bytes that begins with `sample`, which is empty if the host has not filled it.
std::string wrong_elements(const wire::Parameter& parameter, std::uint64_t size, std::string_view sample,
                           const LaunchNumbers& launch);

}  // namespace bulkhead::inspection
