#pragma once

#include <functional>
#include <memory>

#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"

// Turns what a report is about into a capsule.
namespace bulkhead::recovery {

// A connection on which all finished work has been replayed. Throws, with the reason, if there can be none.
using ReplaySource = std::function<std::shared_ptr<supervisor::Connection>()>;

capsule::Reason reason_for(report::Kind kind);

// Each of these puts the capsule's path in the report, or else the reason for its absence in the advice.
// They never throw: the report matters more than its capsule.

void capture_build(model::Runtime& runtime, const state::Recipe& recipe, report::Report& report);

// The launch is in flight. The state before it is made again on a scratch worker.
// Contents that are too large, or cannot be made again, are left out, and the advice says so.
void capture_launch(model::Runtime& runtime, const model::Command& launch, const ReplaySource& replay,
                    capsule::Reason reason, report::Report& report);

}  // namespace bulkhead::recovery
