#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/report/finding.h"
#include "base/state/fields.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::checks {

// The buffer in which the first, second and last work-groups of a launch list what each of their work-items
// does to memory that others share. A group that does not run has a `size` of zero.
struct AccessTrace {
  static constexpr std::size_t kGroups = 3;
  static constexpr std::size_t kRecordsPerGroup = std::size_t{1} << 17;
  static constexpr unsigned kOffsetBits = 40;

  // Each work-item has an equal slice of its group's records. The first of a slice has, as `site`, how many
  // it has tried to add.
  struct Record {
    std::uint32_t site;
    std::uint32_t object;  // For a barrier, its flags; for a condition, its value.
    std::uint64_t offset;  // Above kOffsetBits, a hash of the value that is written, or zero.
  };
  struct Group {
    // Each of these has three dimensions, and is padded to the size of a Record.
    std::array<std::uint32_t, 4> size;
    std::array<std::uint32_t, 4> id;
    std::array<std::uint32_t, 4> count;  // Of the launch's groups.
    std::array<Record, kRecordsPerGroup> records;
  };

  std::array<Group, kGroups> groups;
};

// What a trace is of.
struct TracedLaunch {
  // Where one of the kernel's named pointers leads. Two with the same allocation may reach the same bytes.
  struct Pointer {
    std::uint64_t allocation = 0;  // Zero for local memory and null.
    std::uint64_t offset = 0;
  };

  const Analysis* analysis = nullptr;
  const Kernel* kernel = nullptr;
  std::vector<Pointer> pointers;
  std::size_t dimensions = 1;
  state::Size3 global_offset{};
};

// One finding for each pair of places that race, and for each barrier that only some work-items reach. A
// kernel may have overwritten the trace, so nothing in it is trusted.
std::vector<report::Finding> find_races(const AccessTrace& trace, const TracedLaunch& launch);

}  // namespace bulkhead::checks
