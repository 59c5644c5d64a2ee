#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/state/byte_ranges.h"

// A buffer's shadow has a byte for each of its words, with a bit set for each byte that nothing has written.
namespace bulkhead::checks::shadow {

constexpr std::size_t kWord = 4;
constexpr std::uint8_t kUnwritten = 0x0F;
// In the offset that a kernel gets with a shadow: its unwritten bytes may be padding, which a kernel may
// copy.
constexpr std::uint64_t kMayHavePadding = 1;

// The part of the shadow that stands for any of those bytes.
inline state::ByteRange covering(state::ByteRange bytes) {
  return {bytes.start / kWord, (bytes.end() + kWord - 1) / kWord - bytes.start / kWord};
}

// The first run of unwritten bytes in `bytes` that is no padding. A run is padding if it is smaller than an
// element, or another has its size. `part` is the part of the shadow that is covering(bytes).
std::optional<state::ByteRange> first_gap(std::span<const std::uint8_t> part, state::ByteRange bytes,
                                          std::size_t element_size);

}  // namespace bulkhead::checks::shadow
