#pragma once

#include "protocol/wire/fields.h"
#include "protocol/wire/requests.h"
#include "worker/build/builder.h"
#include "worker/driver/real_context.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {

// The driver's answer, with any devices in it given as positions in the context.
wire::Answer answer(const wire::Query& query, const RealContext& context, Objects& objects, Builder& builder);

}  // namespace bulkhead::worker
