#pragma once

#include <cstddef>
#include <span>

#include "worker/driver.h"
#include "worker/guarded_buffer.h"
#include "worker/real_context.h"

namespace bulkhead::worker {

// How many bytes before its start and past its end a buffer was written, at the furthest.
struct GuardDamage {
  cl_uint before = 0;
  cl_uint after = 0;
};

// The device's part of --check: one small launch looks at the zones of several buffers, and repairs them.
class GuardKernel {
 public:
  explicit GuardKernel(RealContext& context);

  // Leaves a GuardDamage for each buffer in `results`, from `first_slot` on. Throws the driver's refusal.
  void enqueue(cl_command_queue queue, std::span<GuardedBuffer* const> buffers, cl_mem results,
               std::size_t first_slot);

 private:
  Real<cl_kernel> kernel_;
  std::size_t group_size_ = 256;
};

}  // namespace bulkhead::worker
