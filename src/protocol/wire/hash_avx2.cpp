// Compiled with AVX2 on x86-64, where that doubles the speed of hashing a read. The values are the same.

#include <cstddef>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace bulkhead::wire {

// It uses no inline function of another header, whose AVX2 copy the linker might give to other callers.
std::uint64_t hash_with_avx2(const char* first, std::size_t size, std::uint64_t seed) {
  return XXH3_64bits_withSeed(first, size, seed);
}

}  // namespace bulkhead::wire
