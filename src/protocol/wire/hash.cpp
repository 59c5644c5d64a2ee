#include "protocol/wire/hash.h"
#include <cstddef>
#include <cstdint>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace bulkhead::wire {

std::uint64_t hash_with_avx2(const char* first, std::size_t size, std::uint64_t seed);

std::uint64_t hash(std::string_view bytes, std::uint64_t seed) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return hash_with_avx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace bulkhead::wire
