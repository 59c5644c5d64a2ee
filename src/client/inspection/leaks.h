#pragma once

#include <vector>

#include "base/report/report.h"

// Reports of what the program has not released. Call these with no lock held.
namespace bulkhead::inspection {

// All that it has not released so far, by type and by the place that made it, where that is known.
std::vector<report::LeakGroup> live_objects();

// When leaks have begun to cost something. Says nothing under --leaks, which reports at exit.
void report_leaks_once();

void report_leaks_at_exit();

}  // namespace bulkhead::inspection
