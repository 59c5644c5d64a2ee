#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/guarded_buffer.h"

namespace bulkhead::worker {

// How many bytes before its start and past its end a buffer was written, at the furthest.
struct GuardDamage {
  cl_uint before = 0;
  cl_uint after = 0;
};

// Runs the kernel that checks guard zones on the device. One small launch looks at the zones of several
// buffers.
class GuardKernel {
 public:
  // With kUnlessShared, a buffer that has shared_writers is not repaired.
  enum class Repair : std::uint8_t { kAll, kUnlessShared };

  explicit GuardKernel(RealContext& context);

  // Leaves a GuardDamage for each buffer in `results`, from `first_slot` on. Throws the driver's refusal.
  void enqueue(cl_command_queue queue, std::span<GuardedBuffer* const> buffers, cl_mem results,
               std::size_t first_slot, Repair repair);

 private:
  // One build of the guard kernel, which takes up to a given number of buffers.
  struct Variant {
    Variant(RealContext& context, std::size_t most_buffers);

    Real<cl_kernel> kernel;
    std::size_t group_size = 256;
    std::vector<std::optional<std::uint64_t>>
        serials_set;  // Of the buffers that are its arguments now; 0 for null.
  };

  RealContext& context_;
  Variant narrow_;
  std::optional<Variant> wide_;  // Built once checks are shared.
};

}  // namespace bulkhead::worker
