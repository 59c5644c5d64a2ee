#pragma once

#include <bit>
#include <cstddef>

namespace bulkhead::model {

// Learns at which sizes a context's buffers are temporaries: ones that come and go, and whose data stays
// on the device. Sizes between two powers of two count as one.
class TemporarySizes {
 public:
  bool includes(std::size_t size) const { return (released_again_ & ~mapped_ & bit_for(size)) != 0; }

  // For one that had no large transfer.
  void note_release(std::size_t size) {
    released_again_ |= released_ & bit_for(size);
    released_ |= bit_for(size);
  }
  void note_map(std::size_t size) { mapped_ |= bit_for(size); }

 private:
  static std::size_t bit_for(std::size_t size) { return std::bit_floor(size); }

  std::size_t released_ = 0;
  std::size_t released_again_ = 0;  // A single release may be that of set-up.
  std::size_t mapped_ = 0;
};

}  // namespace bulkhead::model
