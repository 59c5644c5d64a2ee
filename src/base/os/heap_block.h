#pragma once

#include <cstddef>
#include <optional>

// Finds the block of glibc's malloc that an address lies in. Other threads may allocate meanwhile, and the
// address may be anywhere: whatever does not look exactly like that heap gives no answer.
namespace bulkhead::os {

struct HeapBlock {
  const char* first = nullptr;
  std::size_t size = 0;  // That may be used, which can be a little more than was asked for.
};

// Quick, but only for the address that malloc() returned, and data can pass for a header.
std::optional<HeapBlock> apparent_heap_block(const char* address);
// Takes time in proportion to the number of blocks in the heap.
std::optional<HeapBlock> heap_block_around(const char* address);

}  // namespace bulkhead::os
