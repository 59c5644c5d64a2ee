#pragma once

#include <span>

#include "base/report/finding.h"

namespace bulkhead::checks {

// `lines` are a program's, in order. Empty if the place is on none of them.
report::Excerpt excerpt_around(const report::Place& place, std::span<const report::Place> lines);

}  // namespace bulkhead::checks
