#pragma once

#include "wire/fields.h"
#include "wire/requests.h"
#include "worker/builder.h"
#include "worker/objects.h"
#include "worker/real_context.h"

namespace bulkhead::worker {

// The driver's answer, with any devices in it given as positions in the context.
wire::Answer answer(const wire::Query& query, const RealContext& context, Objects& objects, Builder& builder);

}  // namespace bulkhead::worker
