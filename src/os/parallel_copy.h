#pragma once

#include <cstddef>

namespace bulkhead::os {

// memcpy, on several cores when that pays: one core cannot keep up with a GPU's bus.
void parallel_copy(char* to, const char* from, std::size_t bytes);

// The same, but pages that already hold the right bytes are not written, so they may be read-only.
void parallel_update(char* to, const char* from, std::size_t bytes);

}  // namespace bulkhead::os
