#pragma once

#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/recovery/capture.h"

#include "base/report/report.h"

namespace bulkhead::recovery {

// Adds to the report of a launch that has faulted or timed out: its ranges and arguments, and for a fault,
// the bad access that shows when it is run again with checks. That takes a bounded time. It never throws.
void trace_fault(model::Runtime& runtime, const model::Command& guilty, const ReplaySource& replay,
                 report::Report& report);

}  // namespace bulkhead::recovery
