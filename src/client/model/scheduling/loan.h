#pragma once

#include <memory>

#include "base/os/lent_pages.h"
#include "base/state/byte_ranges.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/mirror.h"

// A loan has the worker's driver work in the very pages behind a buffer's CL_MEM_USE_HOST_PTR. That costs
// nothing for each command, but the journal cannot see what the program writes there.
namespace bulkhead::model {

// The whole pages of a buffer's host memory, as a range of the buffer. Only those can be lent.
state::ByteRange whole_pages_of(const Memory& root);

// False for a buffer that is cheap to mirror, and if the settings ask for a journal at whatever cost.
bool may_go_unjournalled(const Memory& root);
// What the settings and the buffer's kind allow. This is cheap, and lend() may yet refuse.
bool may_lend(const Memory& root);

// The context must be quiet, and the host must have all of the buffer's bytes: whether this succeeds or gives
// null, the device may have lost those that are not in lent pages. Throws as Replayer does.
std::unique_ptr<os::LentPages> lend(Memory& root, Mirror::Device& device);

// Short of a loan, a buffer can live in memory that is shared with the worker. Its mirror then needs no
// command.
bool is_within_reach(const Memory& root);
bool may_bring_within_reach(const Memory& root);
// No command may be using the buffer. If this succeeds, it has lost its bytes.
bool bring_within_reach(Memory& root);

// The opposite, for a buffer whose storage the program has mapped: moves it, with its bytes, to the worker's
// own memory. False if it must keep its address.
bool separate_from_view(Memory& root, Mirror::Device& device);

}  // namespace bulkhead::model
