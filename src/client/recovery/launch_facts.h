#pragma once

#include <vector>

#include "base/report/bad_access.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {

// A launch's ranges and arguments, for a report. `parameters` is empty if the source is not known.
report::LaunchFacts describe_launch(const model::Command& command,
                                    const std::vector<wire::Parameter>& parameters);

}  // namespace bulkhead::recovery
