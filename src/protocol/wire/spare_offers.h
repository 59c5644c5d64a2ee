#pragma once

#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "protocol/wire/hash.h"

namespace bulkhead::wire {

// Lists the spare buffers that a worker has ready, in shared memory. Whichever end takes an offer first has
// it. So a client that has taken one knows, without asking, that its new buffer has memory.
class SpareOffers {
 public:
  static constexpr std::size_t kSlots = 32;

  // For the worker. withdraw() is false if the client has taken it.
  void offer(std::size_t slot, std::size_t size, cl_mem_flags flags) {
    slots_.at(slot) = key_of(size, flags);
  }
  bool withdraw(std::size_t slot) { return slots_.at(slot).exchange(0) != 0; }
  bool is_open(std::size_t slot) const { return slots_.at(slot) != 0; }

  // For the client, which must then send a MakeBuffer that says so.
  bool take(std::size_t size, cl_mem_flags flags) {
    return std::ranges::any_of(slots_, [key = key_of(size, flags)](std::atomic<std::uint64_t>& slot) {
      std::uint64_t expected = key;
      return slot.load(std::memory_order_relaxed) == key && slot.compare_exchange_strong(expected, 0);
    });
  }

 private:
  static std::uint64_t key_of(std::size_t size, cl_mem_flags flags) {
    return Fingerprint().add(size).add(flags).value() | 1U;
  }

  std::array<std::atomic<std::uint64_t>, kSlots> slots_{};
};

}  // namespace bulkhead::wire
