#pragma once

#include "client/model/base/transfer_box.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/scheduler.h"

// The two ends of an object's life, if it was made with a host pointer.
namespace bulkhead::model {

// Gives a new object the bytes at the host pointer of its creation, now or when a command needs them.
void take_host_pointer(Scheduler& scheduler, Memory& memory, HostRows host);

// Call it before a command is enqueued. GPU drivers read the memory behind CL_MEM_USE_HOST_PTR at its first
// use, so programs fill it after they have made the buffer.
void upload_host_pointers(Scheduler& scheduler, const CommandDesc& desc);

// The program is about to release its last reference, and may then free the memory behind
// CL_MEM_USE_HOST_PTR. This waits until we will no longer touch it.
void finish_with_host_pointer(Scheduler& scheduler, Memory& memory);

}  // namespace bulkhead::model
