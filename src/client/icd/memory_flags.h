#pragma once

#include "client/icd/entry.h"
#include "client/model/objects/memory.h"

// The checks of those memory flags that the driver never sees.
namespace bulkhead::icd {

inline void require_consistent_flags(cl_mem_flags flags, const void* host_pointer) {
  const cl_mem_flags access = flags & model::kHostAccessFlags;
  require((access & (access - 1)) == 0, CL_INVALID_VALUE);
  require((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & model::kHostPointerFlags) == CL_MEM_USE_HOST_PTR,
          CL_INVALID_VALUE);
  require((host_pointer != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0),
          CL_INVALID_HOST_PTR);
}

// For a sub-buffer, or an image made from another object.
inline void require_flags_within(const model::Memory& parent, cl_mem_flags flags) {
  require((flags & model::kHostPointerFlags) == 0, CL_INVALID_VALUE);
  require_consistent_flags(flags, nullptr);
  const cl_mem_flags own = flags & model::kHostAccessFlags;
  const cl_mem_flags inherited = parent.client_flags() & model::kHostAccessFlags;
  require(own == 0 || inherited == 0 || own == inherited || own == CL_MEM_HOST_NO_ACCESS, CL_INVALID_VALUE);
}

}  // namespace bulkhead::icd
