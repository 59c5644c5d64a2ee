#pragma once

#include "base/state/strided_range.h"
#include "client/inspection/footprint.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::inspection {

Footprint footprint_of(const model::Queue& queue, const model::CommandDesc& desc);

// The program's own bytes that it reads, writes or maps.
state::StridedRange host_rows_of(const model::Transfer& transfer);

}  // namespace bulkhead::inspection
