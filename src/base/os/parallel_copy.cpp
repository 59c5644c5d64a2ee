#include "base/os/parallel_copy.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include "base/os/mapping.h"
#include "base/os/thread_team.h"
#include "base/os/toggles.h"

namespace bulkhead::os {
namespace {

constexpr std::size_t kSmallestPage = 4096;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

// std::ref keeps a std::function off the heap.
template <typename Work>
void in_shares(std::size_t bytes, const Work& work, Team team = Team::kForeground) {
  share_out(bytes, std::cref(work), team);
}

}  // namespace

void parallel_copy(char* to, const char* from, std::size_t bytes, Team team) {
  in_shares(
      bytes, [=](std::size_t start, std::size_t size) { std::memcpy(to + start, from + start, size); }, team);
}

void parallel_copy_twice(char* to, char* also_to, const char* from, std::size_t bytes) {
  in_shares(bytes, [=](std::size_t start, std::size_t size) {
    for (const std::size_t end = start + size; start < end; start += kSmallestShare) {
      for (char* const target : {to, also_to})
        std::memcpy(target + start, from + start, std::min(kSmallestShare, end - start));
    }
  });
}

void parallel_update(char* to, const char* from, std::size_t bytes) {
  in_shares(bytes, [=](std::size_t start, std::size_t size) {
    for (std::size_t at = start, piece = 0; at < start + size; at += piece) {
      piece = std::min(start + size - at,
                       kSmallestPage - reinterpret_cast<std::uintptr_t>(to + at) % kSmallestPage);
      if (std::memcmp(to + at, from + at, piece) != 0) std::memcpy(to + at, from + at, piece);
    }
  });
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
