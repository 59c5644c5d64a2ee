#pragma once

#include <vector>

#include "base/report/report.h"

// Reports of what the program has not released. Call these with no lock held.
namespace bulkhead::inspection {

// All that it has not released so far, by type and by the place that made it, where that is known.
struct LiveObjects {
  std::vector<report::LeakGroup> groups;
  bool is_complete = true;  // False if a context was too busy to be asked.
};
LiveObjects live_objects();

// Call it as a context is made.
void prepare_for_leaks();

// When leaks have begun to cost something. Says nothing under --leaks, which reports at exit.
void report_leaks_once();

void report_leaks_at_exit();

}  // namespace bulkhead::inspection
