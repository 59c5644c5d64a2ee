#include "worker/objects/pinned_blocks.h"
#include <cstddef>
#include <utility>

#include "base/drivers/traits.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

PinnedBlocks::~PinnedBlocks() {
  const cl_icd_dispatch& cl = context_.cl();
  for (auto& [buffer, mapped] : pinned_) {
    if (free_.size() != pinned_.size() * blocks_per_pin_) {
      static_cast<void>(buffer.release());  // A read may still land in it, and the context is ending.
    } else {
      cl.clEnqueueUnmapMemObject(context_.service_queue(), buffer.get(), mapped, 0, nullptr, nullptr);
    }
  }
  cl.clFlush(context_.service_queue());
}

void* PinnedBlocks::take() {
  if (free_.empty()) {
    const cl_icd_dispatch& cl = context_.cl();
    const std::size_t bytes = blocks_per_pin_ * block_bytes_;
    auto buffer = create(cl.clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                         bytes, nullptr);
    cl_int status = CL_SUCCESS;
    // A CPU device may be too busy to map it now, but gives the address at once, and needs no pinning.
    void* const mapped = cl.clEnqueueMapBuffer(
        context_.service_queue(), buffer.get(), !context_.profile().has(drivers::kUsesHostMemory),
        CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr, &status);
    check(status);
    pinned_.emplace_back(std::move(buffer), mapped);
    for (std::size_t at = 0; at < bytes; at += block_bytes_) free_.push_back(static_cast<char*>(mapped) + at);
  }
  void* const block = free_.back();
  free_.pop_back();
  return block;
}

}  // namespace bulkhead::worker
