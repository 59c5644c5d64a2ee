#include <cstring>

#include "differential/steps.h"

namespace bulkhead::test::differential {

void unmap(World& world) {
  if (world.mappings.empty()) return;
  std::swap(world.mappings[world.below(world.mappings.size())], world.mappings.back());
  const Mapping mapping = std::move(world.mappings.back());
  world.mappings.pop_back();
  Storage& storage = *mapping.memory->storage;
  world.await(storage);

  const bool replaces = mapping.flags == CL_MAP_WRITE_INVALIDATE_REGION;
  const std::size_t width = mapping.extent[0];
  std::vector<unsigned char> seen;
  for (std::size_t slice = 0; slice < mapping.extent[2]; ++slice) {
    for (std::size_t row = 0; row < mapping.extent[1]; ++row) {
      unsigned char* start = mapping.pointer + slice * mapping.slice_pitch + row * mapping.row_pitch;
      if (!replaces) seen.insert(seen.end(), start, start + width);
      if (mapping.flags != CL_MAP_READ) std::memcpy(start, world.noise(width), replaces ? width : width / 2);
    }
  }
  trace_bytes("a mapping", seen);
  storage.mapped = false;
  world.enqueue("clEnqueueUnmapMemObject", {&storage}, Blocking::kNever, [&](const Slot& s) {
    return clEnqueueUnmapMemObject(s.queue, mapping.memory->handle, mapping.pointer, s.count, s.waits,
                                   s.event);
  });
}

void use_host_block(World& world) {
  HostBlock& block = world.any_host_block();
  world.await(block.storage);
  trace_bytes("a host block", block.bytes);
  const std::size_t size = world.any_size(block.bytes.size());
  std::memcpy(block.bytes.data(), world.noise(size), size);
}

void synchronise(World& world) {
  Queue& queue = world.queues[world.below(world.queues.size())];
  switch (world.below(5)) {
    case 0:
      return world.finish(queue);
    case 1:
      return world.open_gate();
    case 2:
      return require("clFlush", clFlush(queue.handle));
    case 3:
      return world.enqueue("clEnqueueBarrierWithWaitList", {}, Blocking::kNever, [](const Slot& s) {
        return clEnqueueBarrierWithWaitList(s.queue, s.count, s.waits, s.event);
      });
    default:
      // Whatever uses the block next is ordered by the marker alone.
      return world.enqueue(
          "clEnqueueMarkerWithWaitList", {&world.any_host_block().storage}, Blocking::kNever,
          [](const Slot& s) { return clEnqueueMarkerWithWaitList(s.queue, s.count, s.waits, s.event); });
  }
}

// Where there is room for only one, that parks the world's.
void open_another_context(World& world) {
  world.open_gate();
  for (Queue& queue : world.queues) require("clFlush", clFlush(queue.handle));
  for (Queue& queue : world.queues) world.finish(queue);
  cl::make_context(world.device);
}

void query_memory(World& world) {
  const auto memory = world.any(world.one_in(2) ? world.buffers : world.images);
  if (!memory) return;
  trace_status("its context",
               cl::info<cl_context>(clGetMemObjectInfo, memory->handle, CL_MEM_CONTEXT) == world.context);
  for (const cl_mem_info query : {CL_MEM_TYPE, CL_MEM_FLAGS, CL_MEM_OFFSET}) {
    trace_query(with("clGetMemObjectInfo", {query}), clGetMemObjectInfo, memory->handle, query);
  }
  if (memory->type == CL_MEM_OBJECT_BUFFER)
    return trace_query("CL_MEM_SIZE", clGetMemObjectInfo, memory->handle, CL_MEM_SIZE);
  for (cl_image_info query = CL_IMAGE_FORMAT; query <= CL_IMAGE_NUM_SAMPLES; ++query) {
    // How an image lies in the implementation's own memory is its own business.
    if (query == CL_IMAGE_ROW_PITCH || query == CL_IMAGE_SLICE_PITCH) continue;
    trace_query(with("clGetImageInfo", {memory->type, query}), clGetImageInfo, memory->handle, query);
  }
}

}  // namespace bulkhead::test::differential
