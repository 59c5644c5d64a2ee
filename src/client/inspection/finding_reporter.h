#pragma once

#include <string>

#include "base/report/report.h"
#include "base/state/fields.h"
#include "capsule/capsule.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// Turns what the worker's checks find into reports, once for each place in this process, with at most one
// capsule for each launch. The command is still in flight, and the context goes on.
class FindingReporter {
 public:
  explicit FindingReporter(model::Runtime& runtime) : runtime_(runtime) {}

  // Throws WorkerFailed.
  void report(const wire::Finding& finding);

 private:
  void handle(const wire::Overflowed& overflowed);
  void handle(const wire::AccessesFailed& failed);
  void handle(const wire::UnwrittenRead& unwritten);
  void handle(const wire::Accepted& accepted);

  // Null if the ticket is from a replay.
  const model::Command* launch_with(wire::Ticket ticket) const;
  void capture(const model::Command& launch, capsule::Reason reason, report::Report& report);
  void attach_capsule(const model::Command& launch, report::Report& report);

  model::Runtime& runtime_;
  state::Id captured_ = state::Id::kNone;  // The latest launch that needed a capsule,
  std::string capsule_;                    // and its path, if it was saved.
};

}  // namespace bulkhead::inspection
