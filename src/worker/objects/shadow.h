#pragma once

#include <cstddef>

#include "base/state/byte_ranges.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

// Under --check=init, what has been written of one buffer and its sub-buffers.
struct Shadow {
  bool is_written(state::ByteRange range) const { return known.gaps_within(range).empty(); }
  // From now on all of the buffer counts as written.
  void give_up() {
    known.add({0, size});
    bits.reset();
  }

  std::size_t size = 0;
  state::ByteRanges known;   // What need not be looked up in `bits`.
  Real<cl_mem> bits;         // As checks/shadow.h lays it out. It is made for the first kernel that needs it,
  Real<cl_event> ready;      // and may be used once this has ended.
  std::size_t launches = 0;  // That have used `bits`.
  bool may_have_padding = false;
  std::size_t element_size = 1;  // As the last kernel to write it had it.
};

}  // namespace bulkhead::worker
