#pragma once

#include "base/report/frame.h"

namespace bulkhead::report {

// This thread's Python frames, whether or not it holds the GIL. Empty unless a running CPython of a known
// version has a state for the thread.
Frames python_frames();

}  // namespace bulkhead::report
