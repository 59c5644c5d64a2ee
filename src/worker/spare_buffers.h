#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>

#include "os/doorbell.h"
#include "worker/copy_locks.h"
#include "worker/driver.h"
#include "worker/guarded_buffer.h"
#include "worker/real_context.h"

namespace bulkhead::worker {

// Device memory that the program has released, kept briefly for its next buffers of the same size. That saves
// a loop with temporaries an allocation and a release in each round, and under --check the arming of guard
// zones.
class SpareBuffers {
 public:
  struct Allocation {
    std::size_t size = 0;
    cl_mem_flags flags = 0;
    Real<cl_mem> plain;  // One of these two.
    std::shared_ptr<GuardedBuffer> guarded;
  };

  explicit SpareBuffers(RealContext& context) : context_(context) {}

  // For one that the driver allocated, and that no command uses any more.
  void offer(Allocation allocation);

  // Has no memory if none fits. The program's bytes are zero, as careless programs expect of new device
  // memory.
  Allocation take(std::size_t size, cl_mem_flags flags, bool guarded);

  bool needs_expiry() const { return lock_.has_value(); }
  // Lets go of those that have gone unused, and of all while another worker is short of memory. Call it
  // often.
  void expire();
  // Says whether that freed any memory.
  bool clear();

 private:
  struct Spare {
    Allocation allocation;
    Real<cl_event> wiped;
    os::Clock::time_point since;
  };

  bool is_worth_keeping(const Allocation& allocation) const;
  std::size_t bytes() const;
  Real<cl_event> wipe(const Allocation& allocation);

  RealContext& context_;
  Real<cl_command_queue> queue_;  // Its own, because a wipe may have to wait for a long kernel.
  std::optional<CopyLock> lock_;  // Held while there may be spares.
  os::Clock::time_point next_look_;
  std::deque<Spare> spares_;  // Oldest first.
};

}  // namespace bulkhead::worker
