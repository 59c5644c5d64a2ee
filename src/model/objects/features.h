#pragma once

#include "wire/notices.h"

// Takes what cannot cross a process boundary out of what a driver advertises.
namespace bulkhead::model {

void hide_platform_features(wire::Answers& answers);
void hide_device_features(wire::Answers& answers);

// Whether an info query is one that a hidden extension adds.
bool belongs_to_hidden_feature(cl_uint name);

}  // namespace bulkhead::model
