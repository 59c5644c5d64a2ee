#pragma once

#include <cstddef>

#include <string>

#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// What a program's checks need of the code that goes in front of each of its units.
struct PreludeNeeds {
  // A pointer whose origin is unknown is tested against all of the launch's objects in its memory. These are
  // the most that any kernel has.
  unsigned global_objects = 0;
  unsigned local_objects = 0;
  unsigned pointers = 0;  // Among a kernel's parameters.
  bool tests_all_global = false;
  bool tests_all_local = false;
  // Such a pointer may then lead into a program-scope variable, so in global memory only null is found.
  bool has_global_variables = false;
  bool joins_after_barriers = false;
};

// Defines, for the unit with that number:
//
//   __bh_context                                       what each function gets a pointer to, as `__bh`
//   __bh_keep_global(N, START, SIZE), __bh_keep_local  notes a kernel's Nth object
//   __bh_in_global(ADDRESS, WIDTH), __bh_in_local      tests an address against those
//   __bh_fits(OFFSET, WIDTH, SIZE)
//   __bh_bad(SITE, OBJECT, OFFSET, WIDTH, SIZE, FITS)  writes the FaultLog, and is false
std::string prelude(const PreludeNeeds& needs, const checks::Analysis& analysis, std::size_t unit);

// The parts of that which observers.h needs: members of __bh_context, and definitions.
std::string observers_fields(const PreludeNeeds& needs, const checks::Observed& observed);
std::string observers_prelude(const checks::Analysis& analysis, std::size_t unit);

}  // namespace bulkhead::frontend
