#pragma once

#include <cstddef>
#include <string_view>

#include "base/os/thread_team.h"

namespace bulkhead::os {

// memcpy, on several cores when that pays: one core cannot keep up with a GPU's bus.
void parallel_copy(char* to, const char* from, std::size_t bytes, Team team = Team::kForeground);
// memcpy for one share of a large copy, which is fast at any alignment.
void bulk_copy(char* to, const char* from, std::size_t bytes);
// The same for bytes that this core will not read soon. It bypasses the cache, so the target's old bytes are
// not fetched first.
void streaming_copy(char* to, const char* from, std::size_t bytes);
// The same, but pages that already hold the right bytes are not written, so they may be read-only.
void copy_changes(char* to, const char* from, std::size_t bytes);
// Faults in memory that is about to be written in small shares, whose threads would each clear the same huge
// page.
void parallel_populate(char* memory, std::size_t bytes, Team team = Team::kForeground);

bool is_zeros(std::string_view bytes);
// A guess, from one page.
bool is_mostly_absent(char* memory, std::size_t bytes);
// Faults in the program's memory on several threads, ahead of a copy into it. No byte changes.
void parallel_fault_in(char* memory, std::size_t bytes);

}  // namespace bulkhead::os
