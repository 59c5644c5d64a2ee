#include <cstring>

#include "differential/steps.h"

namespace bulkhead::test::differential {
namespace {

void fill_shared(World& world, SharedAllocation& memory, std::size_t offset, std::size_t size) {
  world.enqueue(with("clEnqueueSVMMemFill", {offset, size}), {&memory.storage}, Blocking::kNever,
                [&](const Slot& s) {
                  return clEnqueueSVMMemFill(s.queue, memory.pointer + offset, world.noise(4), 4, size,
                                             s.count, s.waits, s.event);
                });
}

void copy_shared(World& world, SharedAllocation& memory, std::size_t offset, std::size_t size) {
  HostBlock& block = world.any_host_block();
  unsigned char* to = memory.pointer + offset;
  unsigned char* from = block.bytes.data();
  const bool reads = world.one_in(2);
  if (reads) std::swap(to, from);
  world.enqueue(with("clEnqueueSVMMemcpy", {reads, offset, size}), {&memory.storage, &block.storage},
                Blocking::kSometimes, [&](const Slot& s) {
                  return clEnqueueSVMMemcpy(s.queue, s.blocking, to, from, size, s.count, s.waits, s.event);
                });
}

void map_shared(World& world, SharedAllocation& memory, std::size_t offset, std::size_t size) {
  const Bytes bytes(memory.pointer + offset, size);
  world.enqueue(with("clEnqueueSVMMap", {offset, size}), {&memory.storage}, Blocking::kSometimes,
                [&](const Slot& s) {
                  return clEnqueueSVMMap(s.queue, s.blocking, CL_MAP_READ | CL_MAP_WRITE, bytes.data(), size,
                                         s.count, s.waits, s.event);
                });
  world.await(memory.storage);
  trace_bytes("shared memory", bytes);
  std::memcpy(bytes.data(), world.noise(size), size / 2);
  world.enqueue("clEnqueueSVMUnmap", {&memory.storage}, Blocking::kNever, [&](const Slot& s) {
    return clEnqueueSVMUnmap(s.queue, bytes.data(), s.count, s.waits, s.event);
  });
}

void use_shared_in_place(World& world, SharedAllocation& memory, std::size_t offset, std::size_t size) {
  if (!world.on_cpu) return;
  world.await(memory.storage);
  trace_bytes("shared memory in place", {memory.pointer, memory.size});
  std::memcpy(memory.pointer + offset, world.noise(size), size);
}

void launch_on_shared(World& world, SharedAllocation& memory, std::size_t offset, std::size_t size) {
  const cl::Kernel kernel = cl::make_kernel(world.program, "stir");
  const cl_uint words = size / 4;
  require("clSetKernelArg", cl::set_arguments(kernel, cl_mem{}, words, words, cl_mem{}, words));
  require("clSetKernelArgSVMPointer", clSetKernelArgSVMPointer(kernel, 0, memory.pointer + offset));
  const std::size_t items = 64;
  world.enqueue("a launch on shared memory", {&memory.storage}, Blocking::kNever, [&](const Slot& s) {
    return clEnqueueNDRangeKernel(s.queue, kernel, 1, nullptr, &items, nullptr, s.count, s.waits, s.event);
  });
}

}  // namespace

void use_shared_memory(World& world) {
  if (world.shared.size() < 2) {
    const std::size_t size = 4 * world.any_size(World::kLargest / 4);
    auto* pointer = static_cast<unsigned char*>(clSVMAlloc(world.context, CL_MEM_READ_WRITE, size, 0));
    require(with("clSVMAlloc", {size}), pointer != nullptr ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    world.shared.push_back(std::make_unique<SharedAllocation>(SharedAllocation{pointer, size}));
    fill_shared(world, *world.shared.back(), 0, size);
  }
  SharedAllocation& memory = *world.shared[world.below(world.shared.size())];
  const std::size_t words = world.any_size(memory.size / 4);
  const auto use =
      world.any_of({fill_shared, copy_shared, map_shared, use_shared_in_place, launch_on_shared});
  use(world, memory, 4 * world.between(0, memory.size / 4 - words), 4 * words);
}

void free_shared_memory(World& world) {
  if (world.shared.empty()) return;
  SharedAllocation& memory = *world.shared.back();
  map_shared(world, memory, 0, memory.size);
  world.await(memory.storage);
  clSVMFree(world.context, memory.pointer);
  world.shared.pop_back();
}

}  // namespace bulkhead::test::differential
