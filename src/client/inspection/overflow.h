#pragma once

#include <optional>
#include <vector>

#include "base/report/report.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// The report of an overflow, with the launch that caused it.
struct BlamedOverflow {
  report::Report report;
  const model::Command* launch = nullptr;  // In flight. Null if it is not known.
  bool must_be_undone = false;  // By --on-fault skip, since it may have passed the zone and hit other data.
};

// For damage with candidates: replays the launches in flight one at a time, and returns what each did. If
// that shows nothing and several are in flight, it reports their names itself.
std::vector<wire::Overflowed> overflows_behind(model::Runtime& runtime, const wire::Overflowed& shared);

// Finds the launch and the argument behind a damaged guard zone, which may be a neighbour's. Gives nothing if
// that has been reported, and need not be undone. Throws WorkerFailed.
std::optional<BlamedOverflow> blame_overflow(model::Runtime& runtime, const wire::Overflowed& overflow);

}  // namespace bulkhead::inspection
