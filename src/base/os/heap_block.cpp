#include "base/os/heap_block.h"

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "base/os/mapping.h"
#include "base/os/own_memory.h"

namespace bulkhead::os {
namespace {

// What stands in front of each block, as glibc's malloc.c has it.
struct ChunkHeader {
  static constexpr std::size_t kIsMapped = 2;
  static constexpr std::size_t kFlags = 7;

  std::size_t before = 0;  // In a chunk with a mapping of its own, the distance from that mapping's start.
  std::size_t size_and_flags = 0;

  std::size_t size() const { return size_and_flags & ~kFlags; }
  bool is_plausible() const { return size() >= sizeof(ChunkHeader) && size() % sizeof(ChunkHeader) == 0; }
};

// The start of each heap of the arenas that threads use, which is aligned to its greatest size.
struct HeapHeader {
  static constexpr std::size_t kAlignment = sizeof(void*) == 8 ? 64 << 20 : 1 << 20;

  std::uintptr_t arena = 0;
  std::uintptr_t previous = 0;
  std::size_t size = 0;
};

// Reads memory that may be gone, a window at a time.
class HeapReader {
 public:
  explicit HeapReader(std::size_t window) : bytes_(window) {}

  // Zero if it cannot be read.
  template <typename Value>
  Value at(std::uintptr_t address) {
    if (address < start_ || address + sizeof(Value) > start_ + size_) {
      start_ = address;
      size_ = copy_readable(bytes_.data(), reinterpret_cast<void*>(address), bytes_.size());
    }
    Value value;
    if (address + sizeof value <= start_ + size_)
      std::memcpy(&value, &bytes_[address - start_], sizeof value);
    return value;
  }

 private:
  std::vector<char> bytes_;
  std::uintptr_t start_ = 0;
  std::size_t size_ = 0;
};

// A block may also use the first word of the next chunk's header.
HeapBlock block_in(std::uintptr_t chunk, const ChunkHeader& header) {
  const bool is_mapped = (header.size_and_flags & ChunkHeader::kIsMapped) != 0;
  return {reinterpret_cast<const char*>(chunk + sizeof header),
          header.size() - (is_mapped ? sizeof header : sizeof header.before)};
}

// Nothing unless the chunks lead from `chunk` exactly to `end`, which proves that they are real.
std::optional<HeapBlock> walk_chunks(std::uintptr_t chunk, std::uintptr_t end, std::uintptr_t address) {
  constexpr std::size_t kWindow = 16384;
  HeapReader reader(kWindow);
  std::optional<HeapBlock> found;
  while (chunk < end) {
    const auto header = reader.at<ChunkHeader>(chunk);
    if (!header.is_plausible() || header.size() > end - chunk) return std::nullopt;
    if (address >= chunk + sizeof header && address < chunk + header.size()) found = block_in(chunk, header);
    chunk += header.size();
  }
  return found;
}

std::optional<HeapBlock> in_main_arena(std::uintptr_t address) {
  static const std::uintptr_t start = [] {
    for (const MappedArea& area : mapped_areas()) {
      if (area.name == "[heap]") return reinterpret_cast<std::uintptr_t>(area.first);
    }
    return UINTPTR_MAX;
  }();
  const auto end = reinterpret_cast<std::uintptr_t>(sbrk(0));
  return address >= start && address < end ? walk_chunks(start, end, address) : std::nullopt;
}

std::optional<HeapBlock> in_threads_arena(std::uintptr_t address) {
  // An arena's first heap holds the arena itself, and the sizes of both have changed between versions.
  constexpr std::size_t kMostHeaderBytes = 2400;
  const std::uintptr_t heap = address & ~(HeapHeader::kAlignment - 1);
  HeapReader reader(kMostHeaderBytes + sizeof(ChunkHeader));
  const auto header = reader.at<HeapHeader>(heap);
  if (header.arena == 0 || header.size > HeapHeader::kAlignment || header.size % page_size() != 0 ||
      address - heap >= header.size || header.arena % HeapHeader::kAlignment > kMostHeaderBytes)
    return std::nullopt;
  for (std::size_t offset = 2 * sizeof(ChunkHeader); offset <= kMostHeaderBytes;
       offset += sizeof(ChunkHeader)) {
    // The first chunk has nothing before it, and is marked as if that were in use.
    if (const auto first = reader.at<ChunkHeader>(heap + offset);
        (first.size_and_flags & 1) == 0 || !first.is_plausible())
      continue;
    if (const auto block = walk_chunks(heap + offset, heap + header.size, address)) return block;
  }
  return std::nullopt;
}

std::optional<HeapBlock> in_own_mapping(std::uintptr_t address) {
  const std::uintptr_t chunk = address - sizeof(ChunkHeader);
  const auto header = HeapReader(sizeof(ChunkHeader)).at<ChunkHeader>(chunk);
  const bool fills_pages =
      (chunk - header.before) % page_size() == 0 && (chunk + header.size()) % page_size() == 0;
  if ((header.size_and_flags & ChunkHeader::kFlags) != ChunkHeader::kIsMapped || !fills_pages ||
      header.size() < page_size())
    return std::nullopt;
  return block_in(chunk, header);
}

}  // namespace

std::optional<HeapBlock> apparent_heap_block(const char* address) {
  const std::uintptr_t chunk = reinterpret_cast<std::uintptr_t>(address) - sizeof(ChunkHeader);
  if (chunk % sizeof(ChunkHeader) != 0) return std::nullopt;
  const auto header = HeapReader(sizeof(ChunkHeader)).at<ChunkHeader>(chunk);
  return header.is_plausible() ? std::optional(block_in(chunk, header)) : std::nullopt;
}

std::optional<HeapBlock> heap_block_around(const char* address) {
  for (const auto find : {in_main_arena, in_threads_arena, in_own_mapping}) {
    if (const auto block = find(reinterpret_cast<std::uintptr_t>(address))) return block;
  }
  return std::nullopt;
}

}  // namespace bulkhead::os
