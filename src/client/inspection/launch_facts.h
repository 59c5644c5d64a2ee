#pragma once

#include <vector>

#include "base/report/finding.h"
#include "base/state/fields.h"
#include "client/model/objects/executable.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// A launch's ranges and arguments, for a report. `parameters` is empty if the source is not known.
report::LaunchFacts describe_launch(const model::Command& command,
                                    const std::vector<wire::Parameter>& parameters);

// Has the front end read the kernel's source. The worker's kernel `with_checks`, if any, is checked from now
// on.
wire::SourceFacts examine(supervisor::Connection& connection, const model::KernelEntry& kernel,
                          state::Id with_checks);

// What bounds checks have found on that connection. Its other findings are dropped.
std::vector<report::Finding> take_bad_accesses(supervisor::Connection& connection);

}  // namespace bulkhead::inspection
