#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capsule/capsule.h"

// The contents that a capsule leaves out. Zeros stand in for them when it runs.
namespace bulkhead::capsule {

// One of a launch's buffers, or one of its images that is not made from a buffer.
struct MemoryIndex {
  enum class Kind : std::uint8_t { kBuffer, kImage };
  Kind kind = Kind::kBuffer;
  std::size_t index = 0;
  std::strong_ordering operator<=>(const MemoryIndex&) const = default;
};

using MemorySet = std::set<MemoryIndex>;

std::uint64_t size_of(const MemorySet& memories, const Launch& launch);

// Those whose contents `launch` does not hold, less those that are `supplied` in another way.
MemorySet omitted_from(const Launch& launch, const MemorySet& supplied = {});

// Drops the largest until the rest have at most `bytes`.
MemorySet smallest_within(std::uint64_t bytes, const MemorySet& memories, const Launch& launch);

// What a user is told.
struct Omission {
  std::vector<std::size_t> arguments;  // The indexes of those that see omitted contents.
  std::uint64_t bytes = 0;
  std::string cause;
};

// Absent if nothing is omitted.
std::optional<Omission> omission_in(const Capsule& capsule, const MemorySet& supplied = {});

// "the capsule omits the contents of arguments 0, 2 (3 GiB): CAUSE".
std::string describe(const Omission& omission);

// The same, followed by what that means for a run.
std::string warning_about(const Omission& omission);

}  // namespace bulkhead::capsule
