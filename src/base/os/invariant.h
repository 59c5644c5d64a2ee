#pragma once

#include <string>

namespace bulkhead::os {

// Whether a broken invariant ends the process. In a release it never does, since the process is the user's.
bool invariants_abort();

// Prints the first, and aborts if invariants_abort(). Otherwise the caller must go on to lose the context,
// with `what` in the report.
void invariant_broken(const std::string& what);

}  // namespace bulkhead::os
