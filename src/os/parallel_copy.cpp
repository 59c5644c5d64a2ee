#include "os/parallel_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include "os/thread_team.h"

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
  if (bytes < 2 * kHugePage) return;
  const auto touch = [memory](std::size_t start, std::size_t size) {
    for (std::size_t at = start; at < start + size; at += kHugePage) memory[at] = 0;
  };
  share_out(bytes, touch, team, kHugePage);
}

}  // namespace bulkhead::os
