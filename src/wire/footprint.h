#pragma once

#include <cstddef>

#include "wire/requests.h"

namespace bulkhead::wire {

// The heap memory that a request holds, with the allocator's own overhead.
std::size_t footprint(const Request& request);

}  // namespace bulkhead::wire
