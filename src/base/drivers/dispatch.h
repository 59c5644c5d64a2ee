#pragma once

#include <CL/cl_icd.h>

#include <cstddef>

// The part of a driver's dispatch table that is newer than the headers that we build with may be.
namespace bulkhead::drivers {

// Of OpenCL 3.1, and as an extension function of cl_khr_suggested_local_work_size.
using SuggestLocalSize = cl_int (*)(cl_command_queue, cl_kernel, cl_uint, const std::size_t*,
                                    const std::size_t*, std::size_t*);

// Its place in the table, which is an array of pointers.
constexpr std::size_t kSuggestLocalSizeSlot =
    offsetof(cl_icd_dispatch, clSetContextDestructorCallback) / sizeof(void*) + 1;

}  // namespace bulkhead::drivers
