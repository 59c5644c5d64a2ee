#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/report/finding.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/fault_log.h"

// Puts the records of a FaultLog into the user's terms.
namespace bulkhead::checks {

// The ranges of a launch, as the program gave them.
struct LaunchShape {
  state::Range offset;
  state::Range global;
  state::Range local;
};

// Nothing if the record is no finding, or is not of that program, as when a kernel has overwritten the log.
std::optional<report::Finding> interpret(const FaultLog::Record& record, const Analysis& analysis,
                                         const LaunchShape& shape);

// What the record says that its launch could not judge, as a phrase; otherwise empty.
std::string gap_in(const FaultLog::Record& record, const Analysis& analysis);

// Names the memory in which all of a kernel's races count as one. A missing barrier shows at every access to
// every local array.
std::string racing_memory(const report::Finding& finding);

// One launch's findings in the order of the source, less those that follow from another of them.
std::vector<report::Finding> causes_among(std::vector<report::Finding> findings, const LaunchShape& shape);

}  // namespace bulkhead::checks
