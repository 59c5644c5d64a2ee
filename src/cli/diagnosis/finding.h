#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/state/launch.h"

namespace bulkhead::diagnosis {

// The defects that can crash a kernel come first.
enum class Defect : std::uint8_t {
  kOutOfBounds,
  kNullPointer,
  kMisaligned,
  kForbiddenAccess,
  kUninitializedAddress,
  kBarrierDivergence,
  kAsyncCopy,
  kRace,
  kUninitializedBranch,  // Only a suspicion: Oclgrind takes a vector with one unset lane as wholly unset.
};

// A place in the source, and the work-item that executed it.
struct Site {
  std::string file;
  std::size_t line = 0;  // 0 if unknown.
  std::size_t column = 0;
  state::Range work_item;  // Global. This and the next are empty if unknown.
  state::Range work_group;
  // From checks on a device, whose file and line follow #line already. Oclgrind's are those of the capsule's
  // files.
  std::optional<std::string> source;
};

// The index of an access, and the length of the buffer or array that it indexed.
struct ArrayAccess {
  std::int64_t index = 0;
  std::uint64_t length = 0;
  std::uint64_t element_size = 0;  // 0 for a declared array, of which only the length is known.
  std::uint64_t spare_bytes = 0;   // Of the buffer, after its last whole element.
};

// A defect that Oclgrind, or checks on a device, saw.
struct Finding {
  Defect defect = Defect::kOutOfBounds;
  std::string message;  // The finder's own.
  Site site;
  std::optional<Site> other;  // The other side of a race or a divergence.
  std::string access;         // "read" or "write"; for a race, "read-write" or "write-write".
  std::string space;          // "global", "local", "private" or "constant".
  std::uint64_t size = 0;
  std::optional<std::uint64_t> address;
  std::optional<ArrayAccess> array_access;

  // Filled in by interpret().
  std::string argument;
  std::string summary;
  std::string hint;
};

struct OclgrindLog {
  std::vector<Finding> findings;
  // Why the absence of further findings proves nothing: Oclgrind gave up, or said something unknown.
  std::string doubt;
};

OclgrindLog parse_oclgrind_log(std::string_view log);

// The value of "defect" in JSON.
std::string_view name(Defect defect);

}  // namespace bulkhead::diagnosis
