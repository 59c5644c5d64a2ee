#include "base/os/own_memory.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <ios>
#include <istream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "base/os/mapping.h"

namespace bulkhead::os {
namespace {

// Bit N is set if byte N of the word is not zero.
std::uint64_t nonzero_bytes_of(std::uint64_t word) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kLowBits = 0x7f7f7f7f7f7f7f7f;
  constexpr std::uint64_t kGather = 0x0002040810204081;  // Moves each byte's top bit into the top byte.
  return ((((word & kLowBits) + kLowBits) | word) & ~kLowBits) * kGather >> 56U;
}

// Numbers often change in only some of their bytes, and a branch on each byte would often be mispredicted. So
// a block's changes are first collected as bits.
void store_changes(char* to, const char* before, const char* after, std::size_t size) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  constexpr std::size_t kBlock = 64;
  std::size_t block = 0;
  for (; block + kBlock <= size; block += kBlock) {
    std::uint64_t to_store = 0;
#pragma GCC unroll 8
    for (std::size_t at = 0; at < kBlock; at += kWord) {
      std::uint64_t old_word = 0;
      std::uint64_t new_word = 0;
      std::memcpy(&old_word, before + block + at, kWord);
      std::memcpy(&new_word, after + block + at, kWord);
      const std::uint64_t changed = nonzero_bytes_of(old_word ^ new_word);
      if (changed == 0xff) {
        std::memcpy(to + block + at, &new_word, kWord);
      } else {
        to_store |= changed << at;
      }
    }
    for (; to_store != 0; to_store &= to_store - 1) {
      const std::size_t at = block + std::countr_zero(to_store);
      to[at] = after[at];
    }
  }
  for (std::size_t at = block; at < size; ++at) {
    if (before[at] != after[at]) to[at] = after[at];
  }
}

}  // namespace

std::vector<MappedArea> mapped_areas(const char* first, std::size_t size) {
  const auto lowest = reinterpret_cast<std::uintptr_t>(first);
  std::vector<MappedArea> areas;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::string mode;
    std::string ignored;
    MappedArea area;
    std::istringstream fields(line);
    fields >> std::hex >> start >> dash >> end >> mode >> ignored >> ignored >> std::dec >> area.inode;
    std::getline(fields >> std::ws, area.name);
    start = std::max(start, lowest);
    end = std::min(end, lowest + size);
    if (start >= end) continue;
    area.first = reinterpret_cast<char*>(start);
    area.size = end - start;
    area.is_readable = mode.starts_with('r');
    area.is_writable = mode.starts_with("rw");
    area.is_private = mode.ends_with('p');
    areas.push_back(std::move(area));
  }
  return areas;
}

const MappedArea* CarefulAccess::area_from(const char* address) {
  if (!areas_) areas_ = mapped_areas();
  const auto found = std::ranges::upper_bound(
      *areas_, address, {}, [](const MappedArea& area) -> const char* { return area.first + area.size; });
  return found == areas_->end() ? nullptr : &*found;
}

std::size_t copy_readable(void* to, const void* from, std::size_t size) {
  const iovec local{to, size};
  const iovec remote{const_cast<void*>(from), size};
  return std::max<ssize_t>(process_vm_readv(getpid(), &local, 1, &remote, 1, 0), 0);
}

// The system call also refuses memory that a device has mapped, so the list of areas has the last word.
void CarefulAccess::read(char* to, const char* from, const char* otherwise, std::size_t size) {
  std::size_t done = copy_readable(to, from, size);
  while (done < size) {
    const MappedArea* const area = area_from(from + done);
    const bool is_mapped = area != nullptr && area->first <= from + done;
    const std::size_t end =
        area == nullptr ? size
                        : std::min<std::size_t>(area->first + (is_mapped ? area->size : 0) - from, size);
    std::memcpy(to + done, (is_mapped && area->is_readable ? from : otherwise) + done, end - done);
    done = end;
  }
}

bool CarefulAccess::write_changes(char* to, const char* before, const char* after, std::size_t size) {
  constexpr std::size_t kPagesPerCall = 32;
  const std::size_t page = page_size();
  for (std::size_t start = 0, at = 0; start < size; start = at) {
    // The kernel stores the first change in each page, which shows that the rest can follow.
    std::array<iovec, kPagesPerCall> local{};
    std::array<iovec, kPagesPerCall> remote{};
    std::size_t count = 0;
    for (std::size_t piece = 0; at < size && count < kPagesPerCall; at += piece) {
      piece = std::min(size - at, page - reinterpret_cast<std::uintptr_t>(to + at) % page);
      if (std::memcmp(before + at, after + at, piece) == 0) continue;
      const std::size_t change = std::mismatch(before + at, before + at + piece, after + at).first - before;
      if (count == 0) start = change;
      local.at(count) = {const_cast<char*>(after + change), 1};
      remote.at(count++) = {to + change, 1};
    }
    if (count == 0) break;
    const ssize_t stored = process_vm_writev(getpid(), local.data(), count, remote.data(), count, 0);
    for (std::size_t i = std::max<ssize_t>(stored, 0); i < count; ++i) {
      const auto* const address = static_cast<const char*>(remote.at(i).iov_base);
      const MappedArea* const area = area_from(address);
      if (area == nullptr || area->first > address || !area->is_writable) return false;
    }
    store_changes(to + start, before + start, after + start, at - start);
  }
  return true;
}

}  // namespace bulkhead::os
