#pragma once

#include <string>
#include "base/report/frame.h"

namespace bulkhead::report {

// This thread's Python frames, whether or not it holds the GIL. Empty unless a running CPython of a known
// version has a state for the thread.
Frames python_frames();

// "In[3]" for the file of a notebook's cell, and otherwise the file itself.
std::string name_of_cell(const std::string& file);

}  // namespace bulkhead::report
