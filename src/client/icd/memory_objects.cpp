// Buffers, sub-buffers and pipes, and what all memory objects share.
#include <cstddef>
#include <string_view>
#include <utility>
#include <variant>
#include "base/state/records.h"
#include "client/icd/entry.h"
#include "client/icd/memory_flags.h"
#include "client/icd/submission.h"
#include "client/inspection/inspector.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/context.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/host_pointers.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::icd {
namespace {

using model::Context;
using model::Memory;

void* create_buffer_with_properties(cl_context handle, const cl_mem_properties* properties,
                                    cl_mem_flags flags, std::size_t size, void* host_pointer) {
  const Locked<Context> context(handle);
  require_consistent_flags(flags, host_pointer);
  Memory::Description buffer{.flags = flags, .size = size, .properties = property_list(properties)};
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) buffer.use_host_pointer(host_pointer);
  const Ref<Memory> made = Memory::create_buffer(context.compartment(), std::move(buffer));
  if (host_pointer != nullptr && !context->svm().holds(host_pointer)) {
    const std::string_view contents(static_cast<const char*>(host_pointer), size);
    inspection::Inspector::of(*made).creating_from(*made, contents);
  }
  if (host_pointer != nullptr && !context->svm().holds(made->description().host_pointer))
    model::take_host_pointer(model::scheduler_of(*made), *made,
                             model::HostRows::packed(host_pointer, made->whole(false)));
  return made->publish(Kind::kMemory);
}

void* create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host_pointer) {
  return create_buffer_with_properties(context, nullptr, flags, size, host_pointer);
}

void* create_sub_buffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type, const void* info) {
  const Locked<Memory> parent(handle);
  require(parent->type() == CL_MEM_OBJECT_BUFFER && !parent->description().parent, CL_INVALID_MEM_OBJECT);
  require(type == CL_BUFFER_CREATE_TYPE_REGION && info != nullptr, CL_INVALID_VALUE);
  require_flags_within(*parent, flags);
  const auto range = *static_cast<const cl_buffer_region*>(info);
  require_within(range.origin, range.size, *parent);
  char* host = parent->description().host_pointer;
  return Memory::create(
             parent.compartment(),
             {.flags = flags,
              .size = range.size,
              .host_pointer = host != nullptr ? host + range.origin : nullptr,
              .parent = &*parent,
              .offset = range.origin},
             state::SubBufferRecord{{}, parent->id(), flags & ~model::kClientFlags, range.origin, range.size})
      ->publish(Kind::kMemory);
}

void* create_pipe(cl_context handle, cl_mem_flags flags, cl_uint packet_size, cl_uint packets,
                  const cl_pipe_properties* properties) {
  const Locked<Context> context(handle);
  const Ref<Memory> pipe =
      Memory::create(context.compartment(),
                     {.type = CL_MEM_OBJECT_PIPE, .flags = flags, .size = std::size_t{packet_size} * packets},
                     state::PipeRecord{{}, flags, packet_size, packets});
  require(properties == nullptr || *properties == 0, CL_INVALID_VALUE);
  context.compartment().binding().tie_to_worker("it has a pipe");
  return pipe->publish(Kind::kMemory);
}

Bytes pipe_info(cl_mem handle, cl_pipe_info name) {
  const Locked<Memory> memory(handle);
  const auto* pipe = std::get_if<state::PipeRecord>(&memory->record());
  require(pipe != nullptr, CL_INVALID_MEM_OBJECT);
  require(name == CL_PIPE_PACKET_SIZE || name == CL_PIPE_MAX_PACKETS || name == CL_PIPE_PROPERTIES,
          CL_INVALID_VALUE);
  if (name == CL_PIPE_PROPERTIES) return {};
  return to_bytes(name == CL_PIPE_PACKET_SIZE ? pipe->packet_size : pipe->packets);
}

Bytes ask_about(const Memory& memory, cl_mem_info name) {
  return supervisor::value_of<Bytes>(
      memory.compartment().call(wire::Query{wire::Query::Topic::kMemory, memory.id(), name}));
}

// Drivers differ in how they fill in default and inherited access.
cl_mem_flags flags_of(const Memory& memory) {
  const Memory::Description& what = memory.description();
  if ((what.flags != 0 && !what.parent) || memory.compartment().is_lost())
    return what.flags | memory.client_flags();
  const auto real = wire::from_bytes<cl_mem_flags>(ask_about(memory, CL_MEM_FLAGS));
  return (memory.type() == CL_MEM_OBJECT_PIPE ? real : real & ~model::kClientFlags) | memory.client_flags();
}

Bytes memory_info(cl_mem handle, cl_mem_info name) {
  const Locked<Memory> memory(handle);
  const Memory::Description& what = memory->description();
  switch (name) {
    case CL_MEM_TYPE:
      return to_bytes(what.type);
    case CL_MEM_FLAGS:
      return to_bytes(flags_of(*memory));
    case CL_MEM_SIZE:
      return to_bytes(what.size);
    case CL_MEM_HOST_PTR:
      return to_bytes(what.host_pointer);
    case CL_MEM_MAP_COUNT:
      return to_bytes(static_cast<cl_uint>(memory->windows().size()));
    case CL_MEM_REFERENCE_COUNT:
      return to_bytes(memory->retained());
    case CL_MEM_CONTEXT:
      return to_bytes(memory->context().handle());
    case CL_MEM_ASSOCIATED_MEMOBJECT:
      return to_bytes(what.parent ? what.parent->handle() : nullptr);
    case CL_MEM_OFFSET:
      return to_bytes(what.offset);
    case CL_MEM_USES_SVM_POINTER:
      return to_bytes(static_cast<cl_bool>(memory->context().svm().holds(what.host_pointer)));
    case CL_MEM_PROPERTIES:
      return array_bytes(what.properties);
    default:
      return ask_about(*memory, name);
  }
}

void release_memory(cl_mem handle) {
  const Locked<Memory> memory(handle);
  try {
    if (memory->retained() == 1) model::finish_with_host_pointer(model::scheduler_of(*memory), *memory);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a release works on a lost context too.
  }
  memory->release();
}

void set_memory_destructor(cl_mem handle, void(CL_CALLBACK* notify)(cl_mem, void*), void* user_data) {
  const Locked<Memory> memory(handle);
  require(notify != nullptr, CL_INVALID_VALUE);
  memory->on_destruction([=] { call_program(notify, handle, user_data); });
}

void unmap(const Submission& call, cl_mem handle, void* address) {
  const Ref<Memory> memory = call.resolve<Memory>(handle);
  call.unmap(CL_COMMAND_UNMAP_MEM_OBJECT, memory->windows(), memory, address);
}

void migrate(const Submission& call, cl_uint count, const cl_mem* handles, cl_mem_migration_flags flags) {
  constexpr cl_mem_migration_flags kKnown =
      CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
  require(count != 0 && handles != nullptr && (flags & ~kKnown) == 0, CL_INVALID_VALUE);
  model::CommandDesc desc{.type = CL_COMMAND_MIGRATE_MEM_OBJECTS};
  wire::Migrate operation{flags};
  for (cl_uint i = 0; i < count; ++i) {
    operation.objects.push_back(desc.reads.emplace_back(call.resolve<Memory>(handles[i]))->id());
  }
  desc.operation = std::move(operation);
  call.submit_validated(std::move(desc));
}

}  // namespace

void add_memory_objects(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateBuffer, create_buffer);
  BULKHEAD_ENTRY(table, clCreateBufferWithProperties, create_buffer_with_properties);
  BULKHEAD_ENTRY(table, clCreateSubBuffer, create_sub_buffer);
  BULKHEAD_ENTRY(table, clCreatePipe, create_pipe);
  BULKHEAD_ENTRY(table, clGetPipeInfo, pipe_info);
  BULKHEAD_ENTRY(table, clRetainMemObject, retain<Memory>);
  BULKHEAD_ENTRY(table, clReleaseMemObject, release_memory);
  BULKHEAD_ENTRY(table, clGetMemObjectInfo, memory_info);
  BULKHEAD_ENTRY(table, clSetMemObjectDestructorCallback, set_memory_destructor);
  BULKHEAD_ENTRY(table, clEnqueueUnmapMemObject, unmap);
  BULKHEAD_ENTRY(table, clEnqueueMigrateMemObjects, migrate);
}

}  // namespace bulkhead::icd
