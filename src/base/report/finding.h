#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/kind.h"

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

// The statement at a place, with those around it. Each is on one line, however many it had in the source.
struct Excerpt {
  std::vector<Place> statements;  // With their first lines.
  std::size_t marked = 0;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(statements, marked);
  }
};

// The most serious come first.
enum class Defect : std::uint8_t {
  // These can crash a kernel.
  kOutOfBounds,
  kNullPointer,
  kMisaligned,
  kForbiddenAccess,
  kUninitializedAddress,

  kImageFormat,
  kSampler,
  kBarrierDivergence,
  kAsyncCopy,
  kRace,
  kUninitializedBranch,  // Only a suspicion: Oclgrind takes a vector with one unset lane as wholly unset.
  kUninitialized,
  kDivisionByZero,
  kConversion,
  kNanTest,
  kNan,

  // These are of commands, not of work-items.
  kUnordered,
  kMapped,
  kSourceChanged,
  kSourceUnmapped,
  kUnflushed,
};

// A defect that a check or Oclgrind saw. Empty members do not apply, or are not known.
struct Finding {
  // What one work-item or one command did.
  struct Side {
    Place place;
    std::string access;    // "read" or "write". Of a race, Oclgrind says "read-write" or "write-write".
    std::string argument;  // Or the name of an array.
    std::vector<std::uint64_t> work_item;
    std::vector<std::uint64_t> work_group;
    std::string call;  // The OpenCL function that enqueued it.
    std::string kernel;

    bool is_write() const { return access == "write"; }

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(place, access, argument, work_item, work_group, call, kernel);
    }
  };

  Defect defect = Defect::kOutOfBounds;
  Side one;
  std::optional<Side> other;  // What nothing keeps apart from it.
  std::string memory;         // An address space, or "host".
  std::optional<std::int64_t> index;
  std::uint64_t object_size = 0;  // In bytes, or in elements if their size is not known.
  std::uint64_t element_size = 0;
  std::string int_index;    // The index as the source has it, if it is computed in 32 bits.
  std::uint64_t count = 0;  // At this place, by the time of the report.
  std::string origin;       // Of a NaN: "pow(-0.12, 0.4167) at kernel.cl:5".
  std::string what;         // The defect in words, where the members above cannot say it.
  std::string hint;         // A cure that follows from the defect alone.
  std::vector<std::int64_t> pixel;
  int reach_bits = 0;            // The width in bits of the greatest distance from the object, in bytes.
  std::uint64_t row_length = 0;  // Of an array of arrays.
  Excerpt excerpt;

  // Names the element at that offset in an object of `bytes`. Set the defect first.
  void locate(std::int64_t offset, std::uint64_t bytes, std::uint64_t element);

  std::uint64_t length() const { return object_size / std::max<std::uint64_t>(element_size, 1); }
  bool can_crash() const { return defect <= Defect::kUninitializedAddress; }
  // True if it is about how two things are ordered, and not about one access.
  bool is_conflict() const { return other || defect >= Defect::kUnordered; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(defect, one, other, memory, index, object_size, element_size, int_index, count, origin, what,
            hint, pixel, reach_bits, row_length, excerpt);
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
std::string_view name(Defect defect);
std::optional<Defect> defect_named(std::string_view name);
// Of the report about something that a kernel did.
Kind kind_of(const Finding& finding);
// "7" for one dimension, "(7, 2)" for more.
std::string coordinates(const std::vector<std::uint64_t>& point);
// "work-item 62 reads index 1000 of 'in', which holds 1000 elements of 4 bytes".
std::string describe(const Finding& access);
// "global size 128, local size 64; out = 400 bytes, n = 100".
std::string describe(const LaunchFacts& launch);

}  // namespace bulkhead::report
