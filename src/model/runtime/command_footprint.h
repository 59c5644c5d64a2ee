#pragma once

#include "model/objects/queue.h"
#include "model/ordering/footprint.h"
#include "model/scheduling/command.h"
#include "model/scheduling/transfer.h"
#include "state/strided_range.h"

namespace bulkhead::model {

Footprint footprint_of(const Queue& queue, const CommandDesc& desc);

// The program's own bytes that it reads, writes or maps.
state::StridedRange host_rows_of(const Transfer& transfer);

}  // namespace bulkhead::model
