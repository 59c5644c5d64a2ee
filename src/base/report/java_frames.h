#pragma once

#include "base/report/frame.h"

namespace bulkhead::report {

// This thread's Java frames. Empty unless it is attached to a running JVM. It can wait for a safepoint to
// end.
Frames java_frames();

}  // namespace bulkhead::report
