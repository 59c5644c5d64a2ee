#pragma once

#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"

#include "base/report/report.h"
#include "client/model/runtime/rerun.h"

namespace bulkhead::inspection {

// Adds to the report of a launch that has faulted or timed out: its ranges and arguments, and for a fault,
// the bad access that shows when it is run again with checks. That takes a bounded time. It never throws.
void trace_fault(model::Runtime& runtime, const model::Command& guilty, model::Rerun& rerun,
                 report::Report& report);

}  // namespace bulkhead::inspection
