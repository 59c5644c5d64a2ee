#pragma once

#include <cstddef>

#include "base/state/records.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::wire {

// The heap memory that each holds, with the allocator's own overhead.
std::size_t footprint(const state::Record& record);
std::size_t footprint(const Operation& operation);

}  // namespace bulkhead::wire
