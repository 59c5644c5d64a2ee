#include "base/cache/key.h"

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace bulkhead::cache {

std::string Key::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

void mix(Key& key, std::string_view bytes) {
  const XXH128_hash_t piece = XXH3_128bits(bytes.empty() ? "" : bytes.data(), bytes.size());
  const std::array<std::uint64_t, 4> both{key.high, key.low, piece.high64, piece.low64};
  const XXH128_hash_t mixed = XXH3_128bits(both.data(), sizeof both);
  key = {mixed.high64, mixed.low64};
}

}  // namespace bulkhead::cache
