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

  // An entry of a hash table of sites.
  struct Place {
    std::uint32_t key;  // Zero if it is free.
    std::uint32_t count;
    std::uint32_t best_rank;
  };
  // One bad access.
  struct Record {
    std::uint64_t key;
    std::uint64_t rank;  // Highest for the access that lies nearest past its object's end.
    std::uint64_t launch;
    std::uint64_t object;
    std::uint64_t offset;  // In the object. For an unknown one, the address.
    std::uint64_t size;
    std::array<std::uint64_t, 3> work_item;
    std::array<std::uint64_t, 3> work_group;
  };
  struct Range {
    std::uint64_t start;
    std::uint64_t size;
  };

  std::uint32_t places_used;
  std::uint32_t candidates_used;  // It may pass kCandidates.
  std::array<Place, kPlaces> places;
  std::array<Record, kPlaces> first_records;
  // Each outranked all before it at its place. Appending needs no lock, which a GPU could not be trusted with.
  std::array<Record, kCandidates> candidates;
  // From the host, and ended by a size of zero. If there are too many, the first covers all addresses.
  std::array<Range, kSvmAllocations + 1> svm;
};

}  // namespace bulkhead::checks
