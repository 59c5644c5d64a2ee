#pragma once

#include <cstdint>
#include <vector>

#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Finds where buffers lie on the context's first device, which only a kernel can tell.
class BufferLocator {
 public:
  explicit BufferLocator(const RealContext& context) : context_(context) {}

  // No command may be using them. Throws DriverError.
  std::vector<std::uint64_t> addresses_of(const std::vector<cl_mem>& buffers);

 private:
  const RealContext& context_;
  Real<cl_program> program_;  // Built at the first use.
};

}  // namespace bulkhead::worker
