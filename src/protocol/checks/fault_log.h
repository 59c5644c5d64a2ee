#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace bulkhead::checks {

// The buffer in which checked kernels note their bad accesses. It starts as zeros, and is never cleared.
struct FaultLog {
  static constexpr std::size_t kPlaces = 1024;
  static constexpr std::size_t kCandidates = 1024;
  static constexpr std::size_t kSvmAllocations = 1024;
  static constexpr std::size_t kNanSlots = 1024;

  // An entry of a hash table of sites.
  struct Place {
    std::uint32_t key;  // Zero if it is free.
    std::uint32_t count;
    std::uint32_t best_rank;
    std::uint32_t most_reach;
  };
  // One bad access.
  struct Record {
    std::uint64_t key;
    std::uint64_t rank;   // Highest for the access that lies nearest past its object's end.
    std::uint64_t reach;  // How far outside it lies, as a number of bits.
    std::uint64_t launch;
    std::uint64_t object;
    std::uint64_t offset;  // In the object. For an unknown one, the address.
    std::uint64_t size;
    std::uint64_t cause;     // These two depend on the site's role, as does what the three above
    std::uint64_t operands;  // hold at a site that is no access.
    std::uint64_t item;      // The work-item's linear number in the launch.
    std::uint64_t shape;     // Its group's size, in 16 bits for each dimension.
  };
  struct Range {
    std::uint64_t start;
    std::uint64_t size;

    bool operator==(const Range&) const = default;
  };

  std::uint32_t places_used;
  std::uint32_t candidates_used;  // It may pass kCandidates.
  std::array<Place, kPlaces> places;
  std::array<Record, kPlaces> first_records;
  // Each had a higher rank or reach than all before it at its place. Appending needs no lock, which a GPU
  // could not be trusted with.
  std::array<Record, kCandidates> candidates;
  // From the host, and ended by a size of zero. If there are too many, the first covers all addresses.
  alignas(sizeof(Range)) std::array<Range, kSvmAllocations + 1> svm;
  // A launch that loads a NaN puts its number at that number's slot.
  std::array<std::uint32_t, kNanSlots> loaded_nan;

  // Of the launch that first failed at a place that is in use, the access that lies nearest past its object's
  // end.
  const Record& nearest(std::size_t place) const;
  // The same, unless one lies far beyond what the others lead up to. That one is then likelier to have
  // crashed.
  const Record& most_harmful(std::size_t place) const;
};

}  // namespace bulkhead::checks
