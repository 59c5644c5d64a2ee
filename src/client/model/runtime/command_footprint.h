#pragma once

#include "base/state/strided_range.h"
#include "client/model/objects/queue.h"
#include "client/model/ordering/footprint.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::model {

Footprint footprint_of(const Queue& queue, const CommandDesc& desc);

// The program's own bytes that it reads, writes or maps.
state::StridedRange host_rows_of(const Transfer& transfer);

}  // namespace bulkhead::model
