#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>

#include "base/os/clock.h"
#include "protocol/wire/requests.h"
#include "protocol/wire/spare_offers.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/copy_locks.h"
#include "worker/objects/guarded_buffer.h"

namespace bulkhead::worker {

// Keeps device memory that the program has released for a short time, to serve its next buffers of the same
// size. In a loop with temporaries, that saves an allocation, a release and two round trips for each, and
// under --check the arming of guard zones.
class SpareBuffers {
 public:
  struct Allocation {
    std::size_t size = 0;
    cl_mem_flags flags = 0;
    Real<cl_mem> plain;  // One of these two.
    std::shared_ptr<GuardedBuffer> guarded;
  };

  SpareBuffers(RealContext& context, wire::SpareOffers& offers);

  // For one that the driver allocated, and that no command uses any more.
  void keep(Allocation allocation);

  // Has no memory if none fits. The program's bytes are zero, as careless programs expect of new device
  // memory.
  Allocation take(const wire::MakeBuffer& request);

  bool needs_expiry() const { return lock_.has_value(); }
  bool is_wiping() const { return !spares_.empty() && spares_.back().wiped; }
  // Offers the client those that have been wiped. Lets go of those that have gone unused, and of all while
  // another worker is short of memory. Call it often.
  void advance();
  // Says whether that freed any memory. Those that the client has taken stay.
  bool clear();

 private:
  struct Spare {
    Allocation allocation;
    Real<cl_event> wiped;  // Null once it has been offered.
    std::size_t slot = 0;
    os::Clock::time_point since;
  };

  bool is_worth_keeping(const Allocation& allocation) const;
  std::size_t bytes() const;
  std::size_t free_slot() const;
  Real<cl_event> wipe(cl_mem memory, std::size_t offset, std::size_t size);
  void offer_wiped();
  // False if the client has taken it.
  bool withdraw(const Spare& spare) { return spare.wiped || offers_.withdraw(spare.slot); }

  RealContext& context_;
  wire::SpareOffers& offers_;
  const std::size_t most_bytes_;
  Real<cl_command_queue> queue_;  // Its own, because a wipe may have to wait for a long kernel.
  std::optional<CopyLock> lock_;  // Held while there may be spares.
  os::Clock::time_point next_look_;
  std::deque<Spare> spares_;  // Oldest first.
};

}  // namespace bulkhead::worker
