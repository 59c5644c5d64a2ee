#include "client/icd/submission.h"

#include <fmt/format.h>

#include <cstddef>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/drivers/traits.h"
#include "base/os/libraries.h"
#include "base/report/jvm.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "client/icd/entry.h"
#include "client/model/base/callbacks.h"
#include "client/model/base/handle.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/svm.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/host_pointers.h"
#include "client/model/scheduling/scheduler.h"
#include "client/model/scheduling/transfer.h"
#include "protocol/wire/codec.h"
#include "protocol/wire/hash.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::icd {

using model::Memory;
using Purpose = model::Transfer::Description::Purpose;

namespace {

// The program's pointer is to memory that kernels use, so the driver must do the copy, in the queue's order.
wire::Copy copy_with_usm(const model::Transfer::Description& transfer, const model::SvmHeap& heap) {
  const auto& [first, row_pitch, slice_pitch] = transfer.host;
  const model::TransferBox& box = transfer.box;
  require(transfer.host.span(box) <= heap.room_after(first), CL_INVALID_VALUE);
  wire::Place host{state::Id::kNone, {reinterpret_cast<std::size_t>(first)}};
  if (!transfer.host.is_packed(box)) {
    host.row_pitch = row_pitch;
    if (box.extent[2] > 1) host.slice_pitch = slice_pitch;
    if (transfer.memory->type() == CL_MEM_OBJECT_IMAGE1D_ARRAY) host.slice_pitch = row_pitch;
  }
  return box.copy_of(box.part_at(0, box.bytes()), host);
}

// PyOpenCL repeats a transfer that seems to lack memory. An error that is returned only once would be lost,
// and the program would take the data for the result of commands that never ran.
cl_int safe_from_retry(cl_int error) {
  const bool lacks_memory = error == CL_OUT_OF_RESOURCES || error == CL_OUT_OF_HOST_MEMORY ||
                            error == CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return lacks_memory && os::has_loaded("/pyopencl/_cl.") ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                                                          : error;
}

}  // namespace

Ref<Memory> Submission::buffer(cl_mem handle) const {
  Ref<Memory> memory = resolve<Memory>(handle);
  require(memory->type() == CL_MEM_OBJECT_BUFFER, CL_INVALID_MEM_OBJECT);
  return memory;
}

Ref<Memory> Submission::image(cl_mem handle) const {
  Ref<Memory> memory = resolve<Memory>(handle);
  require(memory->description().image.has_value(), CL_INVALID_MEM_OBJECT);
  return memory;
}

void Submission::submit(model::CommandDesc&& desc) const {
  require((waits_ == nullptr) == (wait_count_ == 0), CL_INVALID_EVENT_WAIT_LIST);
  try {
    for (cl_uint i = 0; i < wait_count_; ++i) desc.waits.push_back(resolve<model::Event>(waits_[i]));
  } catch (const model::Misuse& misuse) {
    if (misuse.code() == CL_INVALID_CONTEXT) throw;
    throw model::Misuse(CL_INVALID_EVENT_WAIT_LIST, std::string("in the wait list, ") + misuse.what());
  } catch (const Error&) {
    throw Error(CL_INVALID_EVENT_WAIT_LIST);
  }
  desc.observed = event_ != nullptr;
  model::Runtime& runtime = model::runtime_of(*queue_);
  model::upload_host_pointers(runtime.scheduler(), desc);
  const bool blocks = desc.blocking;
  Ref<model::Command> command;
  try {
    command = runtime.scheduler().submit(*queue_, std::move(desc));
  } catch (const model::LateError& late) {
    throw Error(runtime.is_lost() ? late.code() : safe_from_retry(late.code()));
  }
  if (event_ != nullptr) *event_ = reinterpret_cast<cl_event>(command->publish(Kind::kEvent));
  if (!blocks || !model::has_callbacks_to_run()) return;
  // JOCL holds off the collector during a blocking transfer, and a Java callback may need that. So a JVM
  // waits only where its driver would.
  const model::CallbackSource source = command->callback_source();
  if (report::running_jvm() == nullptr ||
      (runtime.profile().has(drivers::kCallsBackBeforeWaitsEnd) && model::callbacks_hold_up_commands(source)))
    runtime.scheduler().await_callbacks(source);
}

void Submission::submit_validated(model::CommandDesc&& desc) const {
  Bytes bytes;
  wire::Encoder(bytes).put({}, wire::TryOperation{queue_->device(), desc.operation});
  desc.shape = wire::hash(bytes);
  submit(std::move(desc));
}

void Submission::submit(cl_command_type type, model::Transfer::Description transfer, cl_bool blocking) const {
  model::CommandDesc desc{.type = type, .blocking = blocking != CL_FALSE};
  const bool is_empty = transfer.box.bytes() == 0;
  const Memory* memory = transfer.memory.get();
  // What is left for the driver to refuse: an empty transfer, or an image or sub-buffer that suits another
  // device.
  if (is_empty || (memory != nullptr && (memory->description().image || memory->description().parent))) {
    const state::Id subject = memory != nullptr ? memory->id() : state::Id::kNone;
    desc.shape = wire::Fingerprint().add(type).add(subject).add(queue_->device()).add(is_empty).value();
  }
  model::scheduler_of(*queue_).in_place().adapt(transfer);
  const bool writes =
      !transfer.box.to_host && (transfer.purpose == Purpose::kCopy || transfer.map_flags != CL_MAP_READ);
  if (memory != nullptr) (writes ? desc.writes : desc.reads).push_back(transfer.memory);
  const model::SvmHeap& heap = context().svm();
  if (transfer.purpose == Purpose::kCopy &&
      (heap.is_usm(transfer.host.first) || heap.is_shared(transfer.host.first))) {
    desc.operation = copy_with_usm(transfer, heap);
    return submit_validated(std::move(desc));
  }
  desc.transfer = std::make_unique<model::Transfer>(std::move(transfer));
  submit(std::move(desc));
}

void* Submission::map(cl_command_type type, Memory::Windows& windows, Ref<Memory> memory,
                      Memory::Window window, cl_bool blocking) const {
  if (window.flags == 0) window.flags = CL_MAP_READ | CL_MAP_WRITE;
  if (memory) memory->show_to_forked_children(window);
  submit(type, {window.box, window.host, std::move(memory), Purpose::kMap, window.flags}, blocking);
  windows.emplace(window.host.first, window);
  return window.host.first;
}

void Submission::unmap(cl_command_type type, Memory::Windows& windows, Ref<Memory> memory,
                       const void* address) const {
  // Of several at one address, the latest: the first may be one that the program keeps for good.
  const auto [first, last] = windows.equal_range(static_cast<const char*>(address));
  require(first != last, CL_INVALID_VALUE);
  const Memory::Window window = std::move(windows.extract(std::prev(last)).mapped());
  try {
    submit(type, {window.box.reversed(), window.host, std::move(memory), Purpose::kUnmap, window.flags},
           CL_FALSE);
  } catch (const Error&) {
    windows.emplace(window.host.first, window);
    throw;
  }
}

void require_host_access(const Memory& memory, bool reads, bool writes) {
  const cl_mem_flags forbidding =
      CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0) | (writes ? CL_MEM_HOST_READ_ONLY : 0);
  require((memory.client_flags() & forbidding) == 0, CL_INVALID_OPERATION);
}

void require_map_flags(cl_map_flags flags) {
  require(flags <= (CL_MAP_READ | CL_MAP_WRITE) || flags == CL_MAP_WRITE_INVALIDATE_REGION, CL_INVALID_VALUE);
}

void require_mappable(const Memory& memory, cl_map_flags flags) {
  require_map_flags(flags);
  require_host_access(memory, (flags & CL_MAP_READ) != 0, (flags & ~cl_map_flags{CL_MAP_READ}) != 0);
}

void require_within(std::size_t offset, std::size_t size, const Memory& buffer) {
  if (!fits(offset, size, buffer.size()))
    throw Error(CL_INVALID_VALUE,
                fmt::format("{} from offset {} do not fit in a buffer of {}", report::counted(size, "byte"),
                            offset, report::counted(buffer.size(), "byte")));
}

state::Size3 triple(const std::size_t* values) {
  require(values != nullptr, CL_INVALID_VALUE);
  return {values[0], values[1], values[2]};
}

}  // namespace bulkhead::icd
