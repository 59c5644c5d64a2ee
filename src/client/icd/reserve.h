#pragma once

#include <atomic>

// The library's last resort when the program has used up its memory. Finishing commands, losing a context and
// releasing objects all allocate a little, and cannot stop halfway. So our own operator new falls back on a
// reserve, and calls that would start something new are refused while that runs low.
namespace bulkhead::icd {

inline std::atomic<bool> reserve_is_low{false};

// Whether the heap is still exhausted. Worth asking only if the reserve is low.
bool heap_is_exhausted();

}  // namespace bulkhead::icd
