#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "base/state/fields.h"

namespace bulkhead::wire {

// A sum over the 32-bit words of a buffer, which a device can take in any order at the speed of its memory.
// A change of one word always shows, and the two sums then say which word it was.
struct Checksum {
  std::uint32_t parity = 0;  // The exclusive or of the words.
  std::uint32_t low = 0;     // Two sums of a mix of each word with its index.
  std::uint32_t high = 0;

  auto operator<=>(const Checksum&) const = default;  // NOLINT(modernize-use-nullptr)
  BULKHEAD_FIELDS(parity, low, high)
};

// One for each source of a TakeChecksums, by its key.
using Checksums = std::map<std::uint64_t, std::vector<Checksum>>;

// Defines the macro MIX(words, indexes, low, high) in OpenCL C, for a `uint4` of each.
extern const std::string_view kChecksumMixSource;

Checksum checksum_of(std::string_view bytes);

// A change of the four bytes from `offset` on.
struct ChangedWord {
  std::size_t offset = 0;
  std::uint32_t flipped_bits = 0;
};

// The change that gives `bytes` that checksum, if exactly one change of a single word does.
std::optional<ChangedWord> change_behind(const Checksum& changed, std::string_view bytes);

}  // namespace bulkhead::wire
