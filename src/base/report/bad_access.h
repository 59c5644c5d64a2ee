#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/conflict.h"
#include "base/report/kind.h"

namespace bulkhead::report {

// An access that a checked kernel has noted.
struct BadAccess {
  enum class Defect : std::uint8_t { kOutOfBounds, kNullPointer, kMisaligned, kUninitialized, kNan };

  Defect defect = Defect::kOutOfBounds;
  Place place;
  bool is_write = false;
  std::string memory;
  std::string object;  // The argument's or array's name. If it is empty, so are the next three.
  std::int64_t index = 0;
  std::uint64_t object_size = 0;  // In bytes.
  std::uint64_t element_size = 1;
  std::string int_index;  // The index as the source has it, if it is computed in 32 bits.
  std::vector<std::uint64_t> work_item;
  std::vector<std::uint64_t> work_group;
  std::uint64_t count = 0;  // At this place, by the time of the report.

  std::string origin;  // Of a NaN, if it is known: "pow(-0.12, 0.4167) at kernel.cl:5".

  std::uint64_t length() const { return object_size / element_size; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(defect, place, is_write, memory, object, index, object_size, element_size, int_index, work_item,
            work_group, count, origin);
  }
};

// A launch, as the program made it.
struct LaunchFacts {
  struct Argument {
    std::string name;  // These two are empty if the source is not known.
    std::string type;
    std::string value;                  // For all but memory.
    std::optional<std::uint64_t> size;  // For memory, in bytes.
  };

  std::vector<std::uint64_t> global;
  std::vector<std::uint64_t> local;  // These two are empty if the program gave none.
  std::vector<std::uint64_t> offset;
  std::vector<Argument> arguments;
};

// The value of "defect" in JSON.
std::string_view name(BadAccess::Defect defect);
Kind kind_of(const BadAccess& access);
// "7" for one dimension, "(7, 2)" for more.
std::string coordinates(const std::vector<std::uint64_t>& point);
// "work-item 62 reads index 1000 of 'in', which holds 1000 elements of 4 bytes".
std::string describe(const BadAccess& access);
// "global size 128, local size 64; out = 400 bytes, n = 100".
std::string describe(const LaunchFacts& launch);

}  // namespace bulkhead::report
