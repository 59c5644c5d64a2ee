#pragma once

#include "model/base/transfer_box.h"
#include "model/objects/compartment.h"
#include "model/objects/memory.h"
#include "model/scheduling/scheduler.h"

// The program's own memory behind CL_MEM_USE_HOST_PTR. A CPU driver works in it, where we keep a copy.
namespace bulkhead::model {

// For --copy-back: brings that memory up to date with all finished commands, except where it is mapped for
// writing. Call it before the program learns of any command's end.
void copy_back_host_pointers(Scheduler& scheduler);

// The program is about to release its last reference, and may then free the memory. A CPU driver would not
// touch it for a map or an unmap, so this waits until we no longer will.
void finish_with_host_pointer(Scheduler& scheduler, Memory& memory);

// Writes all of a new object from the host pointer of its creation, and waits.
void fill_from_host_pointer(Scheduler& scheduler, Memory& memory, HostRows host);

}  // namespace bulkhead::model
