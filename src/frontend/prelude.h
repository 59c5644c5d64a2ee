#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// What a program's checks need of the code that goes in front of each of its units.
struct PreludeNeeds {
  // A pointer whose origin is unknown is tested against all of the launch's objects in its memory. These are
  // the most that any kernel has.
  unsigned global_objects = 0;
  unsigned local_objects = 0;
  unsigned private_objects = 0;  // In the whole program.
  unsigned pointers = 0;         // Among a kernel's parameters.
  bool tests_all_global = false;
  bool tests_all_local = false;
  bool tests_all_private = false;
  // Such a pointer may then lead into a program-scope variable, so in global memory only null is found.
  bool has_global_variables = false;
  bool has_copies = false;
  bool joins_after_barriers = false;
  bool inlines_users_of_ids = false;
  bool keeps_warps = false;  // See warps.h.
};

// Past this many, a pointer whose origin is unknown is not tested against private variables.
constexpr unsigned kMostPrivateObjects = 64;
// Further arguments of a function count as set.
constexpr unsigned kMostUnsetArguments = 16;

// What an access tells the history about itself.
enum How : std::uint8_t {
  kWrite = 1,
  kAtomic = 2,
  kTolerant = 4,   // A read that may see an atomic's old or new value.
  kReleases = 8,   // An atomic may follow it,
  kAcquired = 16,  // and the result of one may have led to it.
  kInLocal = 32,
  kByCopy = 64,
  kCopied = 128,  // As Observation::is_copied.
};

// The files of prelude/ that the checks need, with the constants that those use, for the unit with that
// number.
std::string prelude(const PreludeNeeds& needs, const checks::Analysis& analysis, bool is_thorough,
                    std::size_t unit);

}  // namespace bulkhead::frontend
