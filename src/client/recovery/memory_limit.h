#pragma once

#include <cstddef>
#include <optional>

#include "base/os/clock.h"

namespace bulkhead::recovery {

// How much of the job's memory the process's journals may borrow, at one moment.
struct MemoryLimit {
  // `available` is what the job could still take, and `held` what the journals have.
  static MemoryLimit from(std::size_t available, std::size_t held);
  static MemoryLimit measure(std::size_t held);

  std::size_t bytes = 0;     // Past this, they go to disk.
  bool is_critical = false;  // The disk is too slow to help now, so they must be given up.
  os::Clock::duration valid_for{};
};

// For a job whose limit counts files that it has mapped, and which has no way to see how near it is.
std::optional<std::size_t> fixed_memory_limit();

}  // namespace bulkhead::recovery
