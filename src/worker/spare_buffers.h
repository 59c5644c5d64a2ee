#pragma once

#include <cstddef>
#include <deque>
#include <memory>

#include "worker/driver.h"
#include "worker/guarded_buffer.h"
#include "worker/real_context.h"

namespace bulkhead::worker {

// Guarded allocations that the program has released, kept with their zones armed for its next buffers of the
// same size. On a GPU, that saves a loop with temporaries more than its checks cost.
class SpareBuffers {
 public:
  explicit SpareBuffers(RealContext& context) : context_(context) {}

  // For one that the driver allocated, and that no command uses any more.
  void offer(std::shared_ptr<GuardedBuffer> buffer);

  // Null if none fits. The program's bytes are zero, as careless programs expect of new device memory.
  std::shared_ptr<GuardedBuffer> take(std::size_t size, cl_mem_flags flags);

  // Says whether that freed any memory.
  bool clear();

 private:
  struct Spare {
    std::shared_ptr<GuardedBuffer> buffer;
    Real<cl_event> wiped;
  };

  std::size_t bytes() const;
  Real<cl_event> wipe(const GuardedBuffer& buffer);

  RealContext& context_;
  Real<cl_command_queue> queue_;  // Its own, because a wipe may have to wait for a long kernel.
  std::deque<Spare> spares_;      // Oldest first.
};

}  // namespace bulkhead::worker
