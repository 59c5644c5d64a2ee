#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Hands out blocks of pinned host memory to read results into. A read into ordinary memory would make a GPU
// driver block until the queue had drained.
class PinnedBlocks {
 public:
  PinnedBlocks(RealContext& context, std::size_t block_bytes, std::size_t blocks_per_pin)
      : context_(context), block_bytes_(block_bytes), blocks_per_pin_(blocks_per_pin) {}
  PinnedBlocks(const PinnedBlocks&) = delete;
  PinnedBlocks& operator=(const PinnedBlocks&) = delete;
  ~PinnedBlocks();

  void* take();
  void give_back(void* block) { free_.push_back(block); }

 private:
  RealContext& context_;
  std::size_t block_bytes_;
  std::size_t blocks_per_pin_;
  std::vector<std::pair<Real<cl_mem>, void*>> pinned_;
  std::vector<void*> free_;
};

}  // namespace bulkhead::worker
