// cl_intel_unified_shared_memory.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "base/drivers/traits.h"
#include "base/state/fields.h"
#include "client/icd/entry.h"
#include "client/icd/submission.h"
#include "client/icd/svm.h"
#include "client/model/objects/context.h"
#include "client/model/objects/device.h"
#include "client/model/objects/kernel.h"
#include "client/model/objects/queue.h"
#include "client/model/objects/svm.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/scheduler.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"

#define BULKHEAD_USM_ENTRY(functions, name, function) \
  ((functions)[#name] =                               \
       reinterpret_cast<void*>(&Entry<#name, kWithAllParameters<function>, decltype(&::name)>::call))

namespace bulkhead::icd {
namespace {

using model::Context;
using Usm = model::SvmHeap::Usm;

cl_bitfield allocation_flags(const cl_mem_properties_intel* list, cl_uint type) {
  constexpr cl_bitfield kWriteCombined = 1;
  constexpr cl_bitfield kBothPlacements = 6;
  const state::Properties properties = property_list(list);
  if (properties.size() <= 1) return 0;
  require(properties.size() == 3 && properties[0] == CL_MEM_ALLOC_FLAGS_INTEL, CL_INVALID_PROPERTY);
  const auto flags = static_cast<cl_bitfield>(properties[1]);
  const cl_bitfield allowed = kWriteCombined | (type == CL_MEM_TYPE_SHARED_INTEL ? kBothPlacements : 0);
  require((flags & ~allowed) == 0 && (flags & kBothPlacements) != kBothPlacements, CL_INVALID_PROPERTY);
  return flags;
}

// Without a device, it is for all of the context's.
void* allocate_usm(cl_uint type, cl_device_info capability, cl_context handle, cl_device_id device,
                   const cl_mem_properties_intel* properties, std::size_t size, cl_uint alignment) {
  const Locked<Context> context(handle);
  const model::Devices devices =
      device != nullptr ? model::Devices{context->devices()[context->index_of(device)]} : context->devices();
  const bool is_possible =
      type == CL_MEM_TYPE_DEVICE_INTEL || context->compartment().profile().has(drivers::kUsesHostMemory);
  require(is_possible && std::ranges::any_of(devices,
                                             [&](const auto& each) {
                                               return wire::value_in<cl_bitfield>(each->answers(),
                                                                                  capability) != 0;
                                             }),
          CL_INVALID_OPERATION);
  // Drivers go beyond the specification's largest type, each to its own limit. The worker can meet any.
  require(alignment == 0 || std::has_single_bit(alignment), CL_INVALID_VALUE);
  for (const auto& each : devices)
    require(size != 0 && size <= wire::value_in<cl_ulong>(each->answers(), CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            CL_INVALID_BUFFER_SIZE);
  const Usm usm{.type = type,
                .device = device != nullptr ? devices.front()->handle() : nullptr,
                .flags = allocation_flags(properties, type),
                .size = size,
                .alignment = alignment};
  try {
    return context->svm().allocate(usm);
  } catch (const Error& error) {
    // clSVMAlloc gives no cause, and the request was valid.
    throw Error(error.code() == CL_INVALID_VALUE ? CL_OUT_OF_RESOURCES : error.code());
  }
}

void* allocate_on_host(cl_context context, const cl_mem_properties_intel* properties, std::size_t size,
                       cl_uint alignment) {
  return allocate_usm(CL_MEM_TYPE_HOST_INTEL, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, context, nullptr,
                      properties, size, alignment);
}

void* allocate_on_device(cl_context context, cl_device_id device, const cl_mem_properties_intel* properties,
                         std::size_t size, cl_uint alignment) {
  require(device != nullptr, CL_INVALID_DEVICE);
  return allocate_usm(CL_MEM_TYPE_DEVICE_INTEL, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, context, device,
                      properties, size, alignment);
}

void* allocate_shared(cl_context context, cl_device_id device, const cl_mem_properties_intel* properties,
                      std::size_t size, cl_uint alignment) {
  return allocate_usm(CL_MEM_TYPE_SHARED_INTEL, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
                      context, device, properties, size, alignment);
}

// Any launch may reach it through a pointer in memory.
bool may_use(const model::CommandDesc& desc, const Usm& usm) {
  const auto is_in_it = [&](const wire::Place& place) {
    return place.object == state::Id::kNone &&
           place.origin[0] - reinterpret_cast<std::uintptr_t>(usm.start) < usm.size;
  };
  if (desc.transfer) return is_in_it(desc.transfer->box().device);
  if (const auto* copy = std::get_if<wire::Copy>(&desc.operation))
    return is_in_it(copy->from) || is_in_it(copy->to);
  if (const auto* fill = std::get_if<wire::Fill>(&desc.operation)) return is_in_it(fill->to);
  return static_cast<bool>(desc.kernel);
}

void free_usm(cl_context handle, void* address) {
  const Locked<Context> context(handle);
  if (address != nullptr) free_block(*context, address);
}

// A command behind a user event is not waited for, since this thread may be the one to set that. The memory
// then goes when the last such command has ended.
void free_usm_after_use(cl_context handle, void* address) {
  const Locked<Context> context(handle);
  if (address == nullptr) return;
  model::Scheduler& scheduler = model::scheduler_of(*context);
  const Usm usm = context->svm().usm_at(address);
  std::vector<Ref<model::Command>> users;
  for (model::Command* command : scheduler.graph().unfinished()) {
    if (usm.start == address && may_use(command->desc(), usm)) users.emplace_back(command);
  }
  model::CommandDesc later{.type = CL_COMMAND_SVM_FREE, .on_complete = [&heap = context->svm(), address] {
                             if (heap.is_allocation(address)) heap.free(address);
                           }};
  for (const Ref<model::Command>& command : users) {
    if (scheduler.ends_unaided(*command)) scheduler.loop().wait_until([&] { return command->is_finished(); });
    if (!command->is_finished()) later.waits.emplace_back(command.get());
  }
  if (later.waits.empty()) return free_block(*context, address);
  scheduler.enqueue(*model::Queue::create_part(context->compartment()), std::move(later));
}

Bytes allocation_info(cl_context handle, const void* address, cl_mem_info_intel name) {
  const Usm usm = Locked<Context>(handle)->svm().usm_at(address);
  switch (name) {
    case CL_MEM_ALLOC_TYPE_INTEL:
      return to_bytes(usm.type);
    case CL_MEM_ALLOC_BASE_PTR_INTEL:
      return to_bytes(usm.start);
    case CL_MEM_ALLOC_SIZE_INTEL:
      return to_bytes(usm.size);
    case CL_MEM_ALLOC_DEVICE_INTEL:
      return to_bytes(usm.device);
    case CL_MEM_ALLOC_FLAGS_INTEL:
      return to_bytes(usm.flags);
    default:
      throw Error(CL_INVALID_VALUE);
  }
}

void set_usm_argument(cl_kernel kernel, cl_uint index, const void* address) {
  Locked<model::Kernel>(kernel)->set_usm_argument(index, address);
}

void usm_copy(const Submission& call, cl_bool blocking, void* to, const void* from, std::size_t size) {
  copy_by_pointers(call, CL_COMMAND_MEMCPY_INTEL, blocking, to, from, size);
}

void usm_fill(const Submission& call, void* address, const void* pattern, std::size_t pattern_size,
              std::size_t size) {
  fill_by_pointer(call, CL_COMMAND_MEMFILL_INTEL, address, pattern, pattern_size, size);
}

void usm_set(const Submission& call, void* address, cl_int value, std::size_t size) {
  const auto byte = static_cast<cl_uchar>(value);
  usm_fill(call, address, &byte, sizeof byte, size);
}

// Migration and advice are hints about shared allocations, which only a CPU has here.
template <cl_command_type kType, typename Hint>
void usm_hint(const Submission& call, const void* address, std::size_t /*size*/, Hint /*hint*/) {
  require(address != nullptr, CL_INVALID_VALUE);
  call.submit({.type = kType});
}

}  // namespace

void add_usm(ExtensionFunctions& functions) {
  constexpr auto kMigrate = usm_hint<CL_COMMAND_MIGRATEMEM_INTEL, cl_mem_migration_flags>;
  constexpr auto kAdvise = usm_hint<CL_COMMAND_MEMADVISE_INTEL, cl_mem_advice_intel>;
  BULKHEAD_USM_ENTRY(functions, clHostMemAllocINTEL, allocate_on_host);
  BULKHEAD_USM_ENTRY(functions, clDeviceMemAllocINTEL, allocate_on_device);
  BULKHEAD_USM_ENTRY(functions, clSharedMemAllocINTEL, allocate_shared);
  BULKHEAD_USM_ENTRY(functions, clMemFreeINTEL, free_usm);
  BULKHEAD_USM_ENTRY(functions, clMemBlockingFreeINTEL, free_usm_after_use);
  BULKHEAD_USM_ENTRY(functions, clGetMemAllocInfoINTEL, allocation_info);
  BULKHEAD_USM_ENTRY(functions, clSetKernelArgMemPointerINTEL, set_usm_argument);
  BULKHEAD_USM_ENTRY(functions, clEnqueueMemcpyINTEL, usm_copy);
  BULKHEAD_USM_ENTRY(functions, clEnqueueMemFillINTEL, usm_fill);
  BULKHEAD_USM_ENTRY(functions, clEnqueueMemsetINTEL, usm_set);
  BULKHEAD_USM_ENTRY(functions, clEnqueueMigrateMemINTEL, kMigrate);
  BULKHEAD_USM_ENTRY(functions, clEnqueueMemAdviseINTEL, kAdvise);
}

}  // namespace bulkhead::icd
