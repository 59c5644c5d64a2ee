#pragma once

#include <atomic>
#include <cstdint>

#include "base/os/doorbell.h"

namespace bulkhead::wire {

// How a worker passes a device copy to the client, in shared memory. The stream is cut into chunks of a
// block's size, and chunk N goes through block N modulo the number of blocks.
struct DrainRing {
  std::atomic<std::uint64_t> filled{0};   // Chunks that the worker has delivered,
  std::atomic<std::uint64_t> emptied{0};  // and that the client has taken.
  std::atomic<std::uint32_t> ended{0};    // Not zero once the worker will deliver no more.
  os::Doorbell for_client;
  os::Doorbell for_worker;
};

}  // namespace bulkhead::wire
