#include "base/os/parallel_copy.h"

#include <sys/mman.h>
#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include "base/os/mapping.h"
#include "base/os/thread_team.h"
#include "base/os/toggles.h"

namespace bulkhead::os {
namespace {

constexpr std::size_t kSmallestPage = 4096;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

}  // namespace

void parallel_copy(char* to, const char* from, std::size_t bytes, Team team) {
  const auto copy = [=](std::size_t start, std::size_t size) { bulk_copy(to + start, from + start, size); };
  share_out(bytes, std::cref(copy), team);  // std::cref keeps a std::function off the heap.
}

// glibc copies a share with REP MOVSB. AMD's Zen 3 runs that ten times slower if the target lies a few bytes
// further into its page than the source, as a large block from malloc does beside any of ours.
void bulk_copy(char* to, const char* from, std::size_t bytes) {
  constexpr std::size_t kStep = 32;
  const std::size_t distance =
      (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % kSmallestPage;
  std::size_t at = 0;
  if (distance != 0 && distance < kStep) {
    for (; at + kStep <= bytes; at += kStep) std::memcpy(to + at, from + at, kStep);
  }
  std::memcpy(to + at, from + at, bytes - at);
}

void streaming_copy(char* to, const char* from, std::size_t bytes) {
  std::size_t at = 0;
#if defined(__x86_64__)
  constexpr std::size_t kLine = 64;
  if (bytes >= kSmallestPage && is_on("streaming-stores")) {
    at = -reinterpret_cast<std::uintptr_t>(to) % kLine;
    std::memcpy(to, from, at);
    for (const std::size_t end = at + (bytes - at) / kLine * kLine; at < end; at += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    _mm_sfence();
  }
#endif
  bulk_copy(to + at, from + at, bytes - at);
}

void copy_changes(char* to, const char* from, std::size_t bytes) {
  for (std::size_t at = 0, piece = 0; at < bytes; at += piece) {
    piece = std::min(bytes - at, kSmallestPage - reinterpret_cast<std::uintptr_t>(to + at) % kSmallestPage);
    if (std::memcmp(to + at, from + at, piece) != 0) bulk_copy(to + at, from + at, piece);
  }
}

void parallel_populate(char* memory, std::size_t bytes, Team team) {
  if (bytes < 2 * kHugePage || !is_on("huge-pages")) return;
  const auto touch = [memory](std::size_t start, std::size_t size) {
    for (std::size_t at = start; at < start + size; at += kHugePage) memory[at] = 0;
  };
  share_out(bytes, touch, team, kHugePage);
}

bool is_zeros(std::string_view bytes) {
  return bytes.empty() ||
         (bytes.front() == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

bool is_mostly_absent(char* memory, std::size_t bytes) {
  unsigned char is_present = 1;
  char* const middle = memory + bytes / 2;
  mincore(middle - reinterpret_cast<std::uintptr_t>(middle) % page_size(), 1, &is_present);
  return (is_present & 1U) == 0;
}

void parallel_fault_in(char* memory, std::size_t bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, from Linux 5.14 on.
  // In shares that each have a page table, and so its lock, to themselves.
  const auto first = reinterpret_cast<std::uintptr_t>(memory);
  const std::uintptr_t base = first / kHugePage * kHugePage;
  const auto fault_in = [=](std::size_t start, std::size_t size) {
    const std::uintptr_t from = std::max(base + start, first / page_size() * page_size());
    madvise(reinterpret_cast<void*>(from), base + start + size - from, kPopulateWrite);
  };
  share_out(first + bytes - base, fault_in, Team::kForeground, kHugePage);
}

}  // namespace bulkhead::os
