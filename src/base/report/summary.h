#pragma once

#include <string>

#include "base/report/totals.h"

namespace bulkhead::report {

// The lines of --summary under its heading, escaped: where the time went, and what could be faster.
std::string summary_text(const Totals& totals);

}  // namespace bulkhead::report
