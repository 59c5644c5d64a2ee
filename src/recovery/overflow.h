#pragma once

#include <optional>

#include "model/runtime/runtime.h"
#include "model/scheduling/command.h"
#include "recovery/journal.h"
#include "report/report.h"
#include "wire/notices.h"

namespace bulkhead::recovery {

struct BlamedOverflow {
  report::Report report;
  const model::Command* launch = nullptr;  // In flight. Null if it is not known.
};

// Finds the launch and the argument behind a damaged guard zone, which may be a neighbour's. Gives nothing if
// this process has reported that kernel and argument. Throws WorkerFailed.
std::optional<BlamedOverflow> blame_overflow(model::Runtime& runtime, const Journal& journal,
                                             const wire::Overflowed& overflow);

}  // namespace bulkhead::recovery
