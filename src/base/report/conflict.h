#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::report {

// A place in a kernel's source. Its line is zero if it is not known.
struct Place {
  std::string file;
  std::uint64_t line = 0;
  std::uint64_t column = 0;
  std::string source;  // That line.

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(file, line, column, source);
  }
};

// Two commands, or two work-items, that nothing keeps apart. Empty members do not apply.
struct Conflict {
  struct Side {
    Place place;
    std::string access;  // "read" or "write".
    std::string argument;
    std::vector<std::uint64_t> work_item;
    std::vector<std::uint64_t> work_group;
    std::string call;  // The OpenCL function that enqueued it.
    std::string kernel;

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(place, access, argument, work_item, work_group, call, kernel);
    }
  };

  std::string defect;
  Side one;
  std::optional<Side> other;
  std::string memory;
  std::optional<std::int64_t> index;
  std::string sampled;       // What was looked at, in words.
  bool lacks_fence = false;  // A barrier lies between the two, but its flags leave out that memory.

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(defect, one, other, memory, index, sampled, lacks_fence);
  }
};

}  // namespace bulkhead::report
