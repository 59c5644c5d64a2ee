#include "protocol/wire/checksum.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// The host and the devices compile this one text.
#define BULKHEAD_MIX(words, indexes, low, high)                    \
  (high) = ((indexes) + 1U) * 0x9e3779b9U;                         \
  (low) = (((words) ^ ((words) >> 16U)) + (high)) * ((high) | 1U); \
  (low) ^= (low) >> 15U;                                           \
  (high) = (low)*0x85ebca6bU;                                      \
  (high) ^= (high) >> 13U;
#define BULKHEAD_QUOTED(text) #text
#define BULKHEAD_TEXT_OF(macro) BULKHEAD_QUOTED(macro)

namespace bulkhead::wire {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint32_t);

Checksum checksum_of_word(std::uint32_t word, std::size_t offset) {
  Checksum sum{word};
  BULKHEAD_MIX(word, static_cast<std::uint32_t>(offset / kWordBytes), sum.low, sum.high)
  return sum;
}

// The last word is padded with zeros.
std::uint32_t word_at(std::string_view bytes, std::size_t offset) {
  std::uint32_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), kWordBytes, offset);
  return word;
}

}  // namespace

constexpr std::string_view kChecksumMixSource =
    "#define MIX(words, indexes, low, high) " BULKHEAD_TEXT_OF(BULKHEAD_MIX(words, indexes, low, high)) "\n";

Checksum checksum_of(std::string_view bytes) {
  Checksum sum;
  for (std::size_t offset = 0; offset < bytes.size(); offset += kWordBytes) {
    const Checksum one = checksum_of_word(word_at(bytes, offset), offset);
    sum = {sum.parity ^ one.parity, sum.low + one.low, sum.high + one.high};
  }
  return sum;
}

std::optional<ChangedWord> change_behind(const Checksum& changed, std::string_view bytes) {
  const Checksum own = checksum_of(bytes);
  const std::uint32_t flipped = own.parity ^ changed.parity;
  std::optional<ChangedWord> found;
  for (std::size_t offset = 0; flipped != 0 && offset < bytes.size(); offset += kWordBytes) {
    const Checksum before = checksum_of_word(word_at(bytes, offset), offset);
    const Checksum after = checksum_of_word(before.parity ^ flipped, offset);
    if (own.low - before.low + after.low != changed.low ||
        own.high - before.high + after.high != changed.high)
      continue;
    if (found) return std::nullopt;
    found = {offset, flipped};
  }
  return found;
}

}  // namespace bulkhead::wire
