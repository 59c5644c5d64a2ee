#pragma once

#include <CL/cl_icd.h>

#include <vector>

// The runner links no ICD loader. A wheel may not depend on one, and a node whose programs bring their own
// has none.
namespace bulkhead::diagnosis::runner {

// One of the node's loader's functions. Throws if there is no loader.
void* loader_function(const char* name);

// From the node's loader, or else straight from Bulkhead's library.
const std::vector<cl_platform_id>& platforms();

// The entry points, which all of Bulkhead's platforms share. Throws if there is no platform.
const cl_icd_dispatch& cl();

}  // namespace bulkhead::diagnosis::runner
