#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

class GuardQueue;

// An allocation with a guard zone on each side of the program's bytes. On a GPU the program's buffer, and
// each of its sub-buffers, is a view of it. Under drivers::kMishandlesSubBuffers it is a whole buffer on the
// same host memory.
struct GuardedBuffer : std::enable_shared_from_this<GuardedBuffer> {
  // Also a multiple of any device's alignment for sub-buffers.
  static constexpr std::size_t kZone = wire::kGuardZoneBytes;

  GuardedBuffer(Real<cl_mem> memory, const wire::MakeBuffer& request)
      : allocation(std::move(memory)),
        size(request.size),
        flags(request.flags),
        seed(static_cast<cl_uint>(request.id)) {}

  // The zone after the buffer ends on a whole word.
  static std::size_t allocation_for(std::size_t size) { return kZone + (size + 3) / 4 * 4 + kZone; }

  // Kernels should not write a read-only buffer at all, so checking it after each would be wasted.
  static bool suits(const wire::MakeBuffer& request);

  // The whole of the program's buffer.
  Real<cl_mem> view() const;
  // Refuses what a driver would refuse of a buffer with this size and these flags.
  Real<cl_mem> view(cl_mem_flags view_flags, std::size_t origin, std::size_t view_size) const;

  // Must precede any command on a view: see drivers::kGivesMemoryToFirstObjectUsed.
  void make_resident(cl_command_queue queue, bool in_order);

  static std::uint64_t next_serial();

  // For a spare.
  void forget_users() {
    last_guard_queue.reset();
    shared_writers.clear();
  }

  Real<cl_mem> allocation;
  std::size_t size = 0;
  cl_mem_flags flags = 0;
  cl_uint seed = 0;    // Each has a pattern of its own, so that a copy from one zone to another shows.
  bool armed = false;  // Whether the pattern has been written.
  bool is_seen_armed = false;  // Until then, another queue's check could overtake that.
  bool is_resident = false;
  std::uint64_t serial = next_serial();  // Unlike its handle and its seed, never 0 and never used again.
  std::weak_ptr<GuardQueue> last_guard_queue;
  // The kernels that have had it since checks of its zones were first shared; see GuardSchedule. Such checks
  // repair nothing, since one queue's could hide the damage from another's.
  std::vector<wire::Overflowed::Writer> shared_writers;
  unsigned shared_findings = 0;  // Checks for launches from before such a finding would only repeat it.
};

}  // namespace bulkhead::worker
