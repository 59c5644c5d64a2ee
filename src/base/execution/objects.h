#pragma once

#include "base/execution/driver.h"
#include "base/state/records.h"

// Makes the driver's objects from records. Each function throws DriverError.
namespace bulkhead::execution {

// The host memory that a new buffer or image uses or copies, if any.
struct HostPointer {
  cl_mem_flags flag = 0;  // CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR.
  void* address = nullptr;
};

Real<cl_mem> create_buffer(cl_context context, const state::BufferRecord& record, HostPointer host = {});
Real<cl_mem> create_sub_buffer(cl_mem parent, const state::SubBufferRecord& record);
Real<cl_mem> create_image(cl_context context, const state::ImageRecord& record, cl_mem parent,
                          HostPointer host = {});
Real<cl_sampler> create_sampler(cl_context context, const state::SamplerRecord& record);

}  // namespace bulkhead::execution
