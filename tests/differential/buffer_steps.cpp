#include <algorithm>
#include <cstring>
#include <optional>

#include "differential/steps.h"

namespace bulkhead::test::differential {
namespace {

struct Range {
  std::size_t offset;
  std::size_t size;
};

Range any_range(World& world, std::size_t total) {
  if (world.one_in(4)) return {0, total};
  const std::size_t size = world.any_size(total);
  return {world.between(0, total - size), size};
}

// Where a box lies in linear memory.
struct Placement {
  Triple origin;
  std::size_t row_pitch;
  std::size_t slice_pitch;
};

Triple any_box(World& world) { return {world.any_size(300), world.any_size(20), world.any_size(4)}; }

std::optional<Placement> place(World& world, const Triple& box, std::size_t room) {
  const Triple origin{world.below(5), world.below(3), world.below(2)};
  const std::size_t row_pitch = origin[0] + box[0] + world.below(8);
  const std::size_t slice_pitch = row_pitch * (origin[1] + box[1] + world.below(3));
  if (slice_pitch * (origin[2] + box[2]) > room) return std::nullopt;
  return Placement{origin, row_pitch, slice_pitch};
}

}  // namespace

void create_buffer(World& world) {
  auto buffer = std::make_shared<Memory>();
  buffer->size = std::max<std::size_t>(world.any_size(World::kLargest), 4);
  buffer->flags =
      world.any_of<cl_mem_flags>({CL_MEM_READ_WRITE, CL_MEM_READ_WRITE, CL_MEM_READ_ONLY}) |
      world.any_of<cl_mem_flags>({0, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR,
                                  CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR});
  void* host = nullptr;
  if ((buffer->flags & CL_MEM_USE_HOST_PTR) != 0) host = buffer->in_place = world.lasting_noise(buffer->size);
  if ((buffer->flags & CL_MEM_COPY_HOST_PTR) != 0) host = world.noise(buffer->size);
  trace(with("clCreateBuffer", {buffer->flags, buffer->size}));
  buffer->handle = cl::make_buffer(world.context, buffer->size, buffer->flags, host);
  if (host == nullptr) {
    world.enqueue("first write", {buffer->storage.get()}, Blocking::kSometimes, [&](const Slot& s) {
      return clEnqueueWriteBuffer(s.queue, buffer->handle, s.blocking, 0, buffer->size,
                                  world.noise(buffer->size), s.count, s.waits, s.event);
    });
  }
  world.keep(world.buffers, buffer);
}

void create_sub_buffer(World& world) {
  const auto parent = world.any(world.buffers);
  if (!parent || parent->derived) return;
  const std::size_t alignment =
      cl::info<cl_uint>(clGetDeviceInfo, world.device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  const Range range = any_range(world, parent->size);
  const cl_buffer_region region{range.offset / alignment * alignment, std::max<std::size_t>(range.size, 4)};
  if (region.origin + region.size > parent->size) return;
  trace(with("clCreateSubBuffer", {region.origin, region.size}));
  cl::Memory handle(cl::create(clCreateSubBuffer, parent->handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  world.keep(world.buffers, std::make_shared<Memory>(Memory{std::move(handle), parent->storage, parent->flags,
                                                            region.size, true}));
}

void transfer_buffer(World& world) {
  const auto buffer = world.any(world.buffers);
  if (!buffer) return;
  HostBlock& block = world.any_host_block();
  const Range range = any_range(world, buffer->size);
  // Mostly near the start, so that transfers often share host bytes.
  const std::size_t start = world.any_size(block.bytes.size() - range.size + 1) - 1;
  const bool reads = world.one_in(2);
  world.enqueue(
      with(reads ? "clEnqueueReadBuffer" : "clEnqueueWriteBuffer", {range.offset, range.size, start}),
      {buffer->storage.get(), &block.storage}, Blocking::kSometimes, [&](const Slot& s) {
        const auto transfer = [&](auto call) {
          return call(s.queue, buffer->handle, s.blocking, range.offset, range.size, &block.bytes[start],
                      s.count, s.waits, s.event);
        };
        return reads ? transfer(clEnqueueReadBuffer) : transfer(clEnqueueWriteBuffer);
      });
}

void transfer_rectangle(World& world) {
  const auto buffer = world.any(world.buffers);
  if (!buffer) return;
  HostBlock& block = world.any_host_block();
  const Triple box = any_box(world);
  const auto inside = place(world, box, buffer->size);
  const auto outside = place(world, box, block.bytes.size());
  if (!inside || !outside) return;
  const bool reads = world.one_in(2);
  world.enqueue(
      with(reads ? "clEnqueueReadBufferRect" : "clEnqueueWriteBufferRect", {box[0], box[1], box[2]}),
      {buffer->storage.get(), &block.storage}, Blocking::kSometimes, [&](const Slot& s) {
        const auto transfer = [&](auto call) {
          return call(s.queue, buffer->handle, s.blocking, inside->origin.data(), outside->origin.data(),
                      box.data(), inside->row_pitch, inside->slice_pitch, outside->row_pitch,
                      outside->slice_pitch, block.bytes.data(), s.count, s.waits, s.event);
        };
        return reads ? transfer(clEnqueueReadBufferRect) : transfer(clEnqueueWriteBufferRect);
      });
}

void copy_buffer(World& world) {
  const auto from = world.any(world.buffers);
  const auto to = world.any(world.buffers);
  if (!from || !to || (from != to && from->storage == to->storage)) return;
  const std::size_t size = world.any_size(std::min(from->size, to->size));
  const std::size_t source = world.between(0, from->size - size);
  const std::size_t target = world.between(0, to->size - size);
  if (from == to && source < target + size && target < source + size) return;
  world.enqueue(with("clEnqueueCopyBuffer", {source, target, size}), {from->storage.get(), to->storage.get()},
                Blocking::kNever, [&](const Slot& s) {
                  return clEnqueueCopyBuffer(s.queue, from->handle, to->handle, source, target, size, s.count,
                                             s.waits, s.event);
                });
}

void copy_rectangle(World& world) {
  const auto from = world.any(world.buffers);
  const auto to = world.any(world.buffers);
  if (!from || !to || from == to || from->derived || to->derived) return;  // Sub-buffers crash PoCL 3.1.
  const Triple box = any_box(world);
  const auto source = place(world, box, from->size);
  const auto target = place(world, box, to->size);
  if (!source || !target) return;
  world.enqueue(with("clEnqueueCopyBufferRect", {box[0], box[1], box[2]}),
                {from->storage.get(), to->storage.get()}, Blocking::kNever, [&](const Slot& s) {
                  return clEnqueueCopyBufferRect(s.queue, from->handle, to->handle, source->origin.data(),
                                                 target->origin.data(), box.data(), source->row_pitch,
                                                 source->slice_pitch, target->row_pitch, target->slice_pitch,
                                                 s.count, s.waits, s.event);
                });
}

void fill_buffer(World& world) {
  const auto buffer = world.any(world.buffers);
  const std::size_t pattern = std::size_t{1} << world.below(8);
  if (!buffer || buffer->size < pattern) return;
  const Range range = any_range(world, buffer->size / pattern);
  world.enqueue(with("clEnqueueFillBuffer", {pattern, range.offset, range.size}), {buffer->storage.get()},
                Blocking::kNever, [&](const Slot& s) {
                  return clEnqueueFillBuffer(s.queue, buffer->handle, world.noise(pattern), pattern,
                                             range.offset * pattern, range.size * pattern, s.count, s.waits,
                                             s.event);
                });
}

void map_buffer(World& world) {
  const auto buffer = world.any(world.buffers);
  if (!buffer) return;
  const Range range = any_range(world, buffer->size);
  const auto flags = world.any_of<cl_map_flags>(
      {CL_MAP_READ, CL_MAP_WRITE, CL_MAP_READ | CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION});
  void* pointer = nullptr;
  world.enqueue(with("clEnqueueMapBuffer", {flags, range.offset, range.size}), {buffer->storage.get()},
                Blocking::kSometimes, [&](const Slot& s) {
                  cl_int status = CL_SUCCESS;
                  pointer = clEnqueueMapBuffer(s.queue, buffer->handle, s.blocking, flags, range.offset,
                                               range.size, s.count, s.waits, s.event, &status);
                  return status;
                });
  buffer->storage->mapped = true;
  world.mappings.push_back({buffer, static_cast<unsigned char*>(pointer), flags, {range.size, 1, 1}});
}

void use_in_place(World& world) {
  const auto buffer = world.any(world.buffers);
  if (!buffer || buffer->in_place == nullptr) return;
  world.await(*buffer->storage);
  trace_bytes("a buffer in place", {buffer->in_place, buffer->size});
  const Range range = any_range(world, buffer->size);
  std::memcpy(buffer->in_place + range.offset, world.noise(range.size), range.size);
}

void keep_mapped(World& world) {
  const auto buffer = world.any(world.buffers);
  if (!buffer || buffer->derived || buffer->in_place != nullptr || world.kept_mapped.size() == 4) return;
  world.enqueue("a map for good", {buffer->storage.get()}, Blocking::kSometimes, [&](const Slot& s) {
    cl_int status = CL_SUCCESS;
    buffer->in_place = static_cast<unsigned char*>(
        clEnqueueMapBuffer(s.queue, buffer->handle, s.blocking, CL_MAP_READ | CL_MAP_WRITE, 0, buffer->size,
                           s.count, s.waits, s.event, &status));
    return status;
  });
  world.kept_mapped.push_back(buffer);
}

void migrate(World& world) {
  const auto buffer = world.any(world.buffers);
  if (!buffer) return;
  const auto flags = world.any_of<cl_mem_migration_flags>({0, CL_MIGRATE_MEM_OBJECT_HOST});
  world.enqueue(with("clEnqueueMigrateMemObjects", {flags}), {buffer->storage.get()}, Blocking::kNever,
                [&, handle = buffer->handle.get()](const Slot& s) {
                  return clEnqueueMigrateMemObjects(s.queue, 1, &handle, flags, s.count, s.waits, s.event);
                });
}

}  // namespace bulkhead::test::differential
