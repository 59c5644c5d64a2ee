#pragma once

#include "recovery/journal.h"
#include "wire/notices.h"

namespace bulkhead::recovery {

// Reports what --check found, once for each kernel and argument in a process, with a capsule. The launch is
// still in flight, and the context goes on. Throws WorkerFailed.
void report_overflow(model::Runtime& runtime, const Journal& journal, const wire::Overflowed& overflow);

}  // namespace bulkhead::recovery
