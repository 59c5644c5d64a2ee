#pragma once

#include <CL/cl.h>

#include <cstdint>

#include "base/state/fields.h"

namespace bulkhead::wire {

using state::Bytes;
using state::DeviceIndex;
using state::Id;
using state::Properties;
using state::Size3;

// Names one submission to a queue. Tickets rise in the order of submission.
enum class Ticket : std::uint64_t { kNone = 0 };

// Names a request whose reply is awaited.
enum class CallId : std::uint64_t { kNone = 0 };

// What a driver said to a query.
struct Answer {
  cl_int status = CL_SUCCESS;
  Bytes value;
  BULKHEAD_FIELDS(status, value)
};

}  // namespace bulkhead::wire
