#include "protocol/checks/shadow.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "base/state/byte_ranges.h"

namespace bulkhead::checks::shadow {

std::optional<state::ByteRange> first_gap(std::span<const std::uint8_t> part, state::ByteRange bytes,
                                          std::size_t element_size) {
  const std::size_t base = bytes.start / kWord;
  // The first byte from `at` on that is unwritten, or that is not.
  const auto next = [&](std::size_t at, bool is_unwritten) {
    for (; at < bytes.end(); ++at) {
      if (at % kWord == 0) {
        const auto rest = part.subspan(at / kWord - base);
        const std::uint8_t skipped = is_unwritten ? 0 : kUnwritten;
        at += kWord *
              (std::ranges::find_if(rest, [=](std::uint8_t word) { return word != skipped; }) - rest.begin());
        if (at >= bytes.end()) break;
      }
      if (((part[at / kWord - base] >> at % kWord & 1) != 0) == is_unwritten) return at;
    }
    return bytes.end();
  };
  std::map<std::size_t, std::optional<std::size_t>> starts;  // By size. Nothing for a size that repeats.
  for (std::size_t start = next(bytes.start, true); start < bytes.end();) {
    const std::size_t end = next(start, false);
    if (end - start >= std::min(element_size, bytes.size)) {
      if (const auto [known, is_new] = starts.try_emplace(end - start, start); !is_new) known->second.reset();
    }
    start = next(end, true);
  }
  std::optional<state::ByteRange> first;
  for (const auto& [size, start] : starts) {
    if (start && (!first || *start < first->start)) first = {*start, size};
  }
  return first;
}

}  // namespace bulkhead::checks::shadow
