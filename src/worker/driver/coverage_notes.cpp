#include "worker/driver/coverage_notes.h"

#include <string>
#include <tuple>

#include "base/report/coverage.h"
#include "base/report/report.h"

namespace bulkhead::worker {

void CoverageNotes::note(const std::string& kernel, report::Extent extent, const std::string& because) {
  if (!checks_.bounds || told_.contains(std::tie(kernel, extent, because))) return;
  told_.emplace(kernel, extent, because);
  notices_.send(report::KernelCoverage{kernel, extent, because});
}

void CoverageNotes::checked(const std::string& kernel) {
  if (!checked_.insert(kernel).second) return;
  note(kernel, report::Extent::kFull, "");
  for (const std::string& because : lapses_) partly_checked(kernel, because);
}

void CoverageNotes::lapsed(const std::string& because) {
  if (!lapses_.insert(because).second) return;
  // With guard zones alone, a run has no last line.
  if (checks_.guard_zones && !checks_.bounds) report::say("--check missed some launches: " + because);
  for (const std::string& kernel : checked_) partly_checked(kernel, because);
}

void CoverageNotes::reset() {
  checked_.clear();
  lapses_.clear();
}

}  // namespace bulkhead::worker
