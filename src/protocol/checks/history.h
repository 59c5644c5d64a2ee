#pragma once

#include <cstdint>

// A launch in thorough form keeps a history of the memory that its work-items share. It has a cell for each
// granule of that memory, with a word each for the last write, the reads and the atomics. A cell for local
// memory ends with a word that says which work-group has set the granule. frontend/prelude/history.cl reads
// and writes all of this.
namespace bulkhead::checks {

// The start of the buffer that says where the cells are. A Region for each of the program's objects follows.
struct HistoryPlan {
  struct Region {
    std::uint64_t first_word = 0;
    std::uint64_t cells = 0;   // Zero if nothing can race there.
    std::uint64_t offset = 0;  // Of the object, in the bytes that the cells stand for.
    std::uint16_t granule_bits = 0;
    std::uint16_t race_words = 0;
    std::uint16_t cell_words = 0;
    std::uint16_t is_local = 0;
  };

  // Work-groups take turns at this many copies of the regions for local memory.
  std::uint64_t slots = 1;
  std::uint64_t slot_words = 0;
  std::uint64_t synchronises_sub_groups = 0;
  std::uint64_t unused = 0;
};

// A work-item's number in its group has this many bits. The highest marks an asynchronous copy.
constexpr unsigned kItemBits = 14;
constexpr std::uint64_t kCopyItem = std::uint64_t{1} << (kItemBits - 1);

// In the `operands` of a race's record, between the other's item and, from bit 32 on, its group.
enum RaceBits : std::uint32_t {
  kOtherIsUnknown = 1U << 16,  // Several have been there, and the history names only this work-item.
  kOtherGroup = 1U << 17,
  kBarrierBetween = 1U << 18,
  kByCopy = 1U << 19,
};

// What a launch could not judge, as the `operands` of a kGap site's record.
enum Gap : std::uint8_t {
  kNoRoom = 1,
  kOrderedByAtomics = 2,
  kInSubGroup = 4,
  kTooLong = 8,
  kUnknownObject = 16,
};

}  // namespace bulkhead::checks
