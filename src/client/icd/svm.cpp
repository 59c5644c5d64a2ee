#include "client/icd/svm.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "base/state/fields.h"
#include "client/icd/entry.h"
#include "client/icd/submission.h"
#include "client/model/base/callbacks.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/context.h"
#include "client/model/objects/svm.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"

namespace bulkhead::icd {
namespace {

using model::Context;
using model::HostRows;
using model::TransferBox;

wire::Place svm_place(const void* address) {
  return {state::Id::kNone, {reinterpret_cast<std::size_t>(address)}};
}

model::SvmHeap& heap_of(const Submission& call) {
  require(wire::value_in<cl_bitfield>(call.device().answers(), CL_DEVICE_SVM_CAPABILITIES) != 0,
          CL_INVALID_OPERATION);
  return call.context().svm();
}

void* svm_alloc(cl_context handle, cl_svm_mem_flags flags, std::size_t size, cl_uint alignment) {
  const Locked<Context> context(handle);
  void* const block = context->svm().allocate(flags, size, alignment);
  if (!context->svm().is_shared(block))
    model::scheduler_of(*context).in_place().add_svm(static_cast<char*>(block), size);
  return block;
}

void svm_free(cl_context handle, void* address) {
  if (address != nullptr) free_block(*Locked<Context>(handle), address);
}

void svm_free_later(const Submission& call, cl_uint count, void** addresses,
                    void(CL_CALLBACK* custom_free)(cl_command_queue, cl_uint, void**, void*),
                    void* user_data) {
  model::SvmHeap& heap = heap_of(call);
  require((count == 0) == (addresses == nullptr), CL_INVALID_VALUE);
  if (custom_free != nullptr) model::prepare_callbacks();
  const auto free_now = [=, &heap, &context = call.context(),
                         queue = reinterpret_cast<cl_command_queue>(call.queue().handle()),
                         list = std::vector<void*>(addresses, addresses + count)]() mutable {
    if (custom_free != nullptr) {
      return model::post_callback({&context.compartment().mutex()}, [=]() mutable {
        call_program(custom_free, queue, count, list.data(), user_data);
      });
    }
    for (void* address : list) {
      if (heap.is_allocation(address)) free_block(context, address);
    }
  };
  call.submit({.type = CL_COMMAND_SVM_FREE, .on_complete = free_now});
}

void svm_copy(const Submission& call, cl_bool blocking, void* to, const void* from, std::size_t size) {
  copy_by_pointers(call, CL_COMMAND_SVM_MEMCPY, blocking, to, from, size);
}

void svm_fill(const Submission& call, void* address, const void* pattern, std::size_t pattern_size,
              std::size_t size) {
  fill_by_pointer(call, CL_COMMAND_SVM_MEMFILL, address, pattern, pattern_size, size);
}

void svm_map(const Submission& call, cl_bool blocking, cl_map_flags flags, void* address, std::size_t size) {
  model::SvmHeap& heap = heap_of(call);
  require(size != 0 && size <= heap.room_after(address), CL_INVALID_VALUE);
  require_map_flags(flags);
  const TransferBox box = TransferBox::of_svm(true, address, size);
  call.map(CL_COMMAND_SVM_MAP, heap.windows(), {}, {box, HostRows::packed(address, box), flags}, blocking);
}

void svm_unmap(const Submission& call, void* address) {
  call.unmap(CL_COMMAND_SVM_UNMAP, heap_of(call).windows(), {}, address);
}

void svm_migrate(const Submission& call, cl_uint count, const void** addresses, const std::size_t* sizes,
                 cl_mem_migration_flags flags) {
  const model::SvmHeap& heap = heap_of(call);
  require(count != 0 && addresses != nullptr, CL_INVALID_VALUE);
  wire::Migrate operation{flags};
  for (cl_uint i = 0; i < count; ++i) {
    require(heap.holds(addresses[i]), CL_INVALID_VALUE);
    operation.svm_pointers.push_back(reinterpret_cast<std::uint64_t>(addresses[i]));
  }
  if (sizes != nullptr) operation.svm_sizes.assign(sizes, sizes + count);
  call.submit_validated({.type = CL_COMMAND_SVM_MIGRATE_MEM, .operation = std::move(operation)});
}

}  // namespace

void free_block(Context& context, void* address) {
  const state::Id block = context.svm().block_at(address);
  context.svm().free(address);
  model::scheduler_of(context).in_place().forget_svm(address);
  model::runtime_of(context).observer().released(block);
}

void copy_by_pointers(const Submission& call, cl_command_type type, cl_bool blocking, void* to,
                      const void* from, std::size_t size) {
  const model::SvmHeap& heap = heap_of(call);
  require(to != nullptr && from != nullptr, CL_INVALID_VALUE);
  const wire::Place source = svm_place(from);
  const wire::Place target = svm_place(to);
  require(std::max(source.origin[0], target.origin[0]) - std::min(source.origin[0], target.origin[0]) >= size,
          CL_MEM_COPY_OVERLAP);
  const bool from_svm = heap.holds(from);
  const bool to_svm = heap.holds(to);
  require((!from_svm || size <= heap.room_after(from)) && (!to_svm || size <= heap.room_after(to)),
          CL_INVALID_VALUE);
  if (from_svm != to_svm) {
    const TransferBox box = TransferBox::of_svm(from_svm, from_svm ? from : to, size);
    return call.submit(type, {box, HostRows::packed(from_svm ? to : const_cast<void*>(from), box)}, blocking);
  }
  model::CommandDesc desc{.type = type, .blocking = blocking != CL_FALSE};
  if (from_svm) {
    desc.operation = wire::Copy{CL_COMMAND_SVM_MEMCPY, source, target, {size, 1, 1}};
    return call.submit_validated(std::move(desc));
  }
  desc.on_complete = [=] { std::memcpy(to, from, size); };
  call.submit(std::move(desc));
}

void fill_by_pointer(const Submission& call, cl_command_type type, void* address, const void* pattern,
                     std::size_t pattern_size, std::size_t size) {
  constexpr std::size_t kLargestSvmPattern = 128;
  const model::SvmHeap& heap = heap_of(call);
  require(address != nullptr && pattern != nullptr && std::has_single_bit(pattern_size) &&
              pattern_size <= kLargestSvmPattern && size % pattern_size == 0,
          CL_INVALID_VALUE);
  const Bytes bytes(static_cast<const char*>(pattern), pattern_size);
  if (!heap.holds(address)) {
    const auto fill_host = [=] {
      for (std::size_t at = 0; at < size; at += bytes.size())
        bytes.copy(static_cast<char*>(address) + at, bytes.size());
    };
    return call.submit({.type = type, .on_complete = fill_host});
  }
  require(size <= heap.room_after(address), CL_INVALID_VALUE);
  call.submit_validated(
      {.type = type,
       .operation = wire::Fill{CL_COMMAND_SVM_MEMFILL, svm_place(address), {size, 1, 1}, bytes}});
}

void add_svm(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clSVMAlloc, svm_alloc);
  BULKHEAD_ENTRY(table, clSVMFree, svm_free);
  BULKHEAD_ENTRY(table, clEnqueueSVMFree, svm_free_later);
  BULKHEAD_ENTRY(table, clEnqueueSVMMemcpy, svm_copy);
  BULKHEAD_ENTRY(table, clEnqueueSVMMemFill, svm_fill);
  BULKHEAD_ENTRY(table, clEnqueueSVMMap, svm_map);
  BULKHEAD_ENTRY(table, clEnqueueSVMUnmap, svm_unmap);
  BULKHEAD_ENTRY(table, clEnqueueSVMMigrateMem, svm_migrate);
}

}  // namespace bulkhead::icd
