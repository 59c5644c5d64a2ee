#pragma once

#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"
#include "client/model/objects/device.h"
#include "client/model/runtime/rerun.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/notices.h"

// Turns what a report is about into a capsule.
namespace bulkhead::inspection {

capsule::Reason reason_for(report::Kind kind);

// Each of these puts the capsule's path in the report, or else the reason for its absence in the advice.
// They never throw: the report matters more than its capsule.

void capture_build(model::Runtime& runtime, const state::Recipe& recipe, report::Report& report);

// The launch is in flight. `rerun` makes the state before it again, and stops there.
// Contents that are too large, or cannot be made again, are left out, and the advice says so.
void capture_launch(model::Runtime& runtime, const model::Command& launch, model::Rerun& rerun,
                    capsule::Reason reason, report::Report& report);

// The same for a launch that has ended, whose `inputs` are at hand. Any thread may call it.
void capture_launch(const model::Device& device, state::DeviceIndex index, const state::Context& inputs,
                    const state::Launch& launch, const wire::KernelFacts& kernel, report::Report& report);

}  // namespace bulkhead::inspection
