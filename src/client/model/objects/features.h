#pragma once

#include "base/drivers/profile.h"
#include "protocol/wire/notices.h"

// Takes what cannot cross a process boundary out of what a driver advertises.
namespace bulkhead::model {

void hide_platform_features(wire::Answers& answers);
void hide_device_features(wire::Answers& answers, const drivers::Profile& profile);

}  // namespace bulkhead::model
