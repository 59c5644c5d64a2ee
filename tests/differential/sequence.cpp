#include "differential/steps.h"

namespace bulkhead::test::differential {
namespace {

using Step = void (*)(World&);

std::vector<Step> steps_by_weight(const World& world, bool replayable) {
  std::vector<Step> steps;
  const auto add = [&](std::size_t weight, std::initializer_list<Step> equally_likely) {
    for (const Step step : equally_likely) steps.insert(steps.end(), weight, step);
  };
  add(24, {transfer_buffer});
  add(12, {launch_on_buffers, use_host_block, unmap, synchronise});
  add(6, {create_buffer, transfer_rectangle, copy_buffer, fill_buffer, map_buffer, query_memory});
  add(3, {create_sub_buffer, copy_rectangle, migrate, launch_with_local_memory, query_kernel});
  add(1, {make_program, launch_printf, open_another_context});
  if (world.on_cpu) {
    add(18, {use_in_place});
    add(3, {keep_mapped});
  }
  if (cl::info<cl_bool>(clGetDeviceInfo, world.device, CL_DEVICE_IMAGE_SUPPORT) == CL_TRUE) {
    add(10, {transfer_image});
    add(5, {create_image, copy_image, copy_between_image_and_buffer, fill_image, map_image, launch_on_image});
  }
  if (!replayable && world.version >= "2.0" &&
      cl::info<cl_bitfield>(clGetDeviceInfo, world.device, CL_DEVICE_SVM_CAPABILITIES) != 0) {
    add(10, {use_shared_memory});
    add(1, {free_shared_memory});
  }
  return steps;
}

void trace_all_memory(World& world) {
  while (!world.mappings.empty()) unmap(world);
  while (!world.shared.empty()) free_shared_memory(world);
  world.open_gate();
  for (Queue& queue : world.queues) require("clFlush", clFlush(queue.handle));
  for (Queue& queue : world.queues) world.finish(queue);
  for (const HostBlock& block : world.host_blocks) trace_bytes("a host block", block.bytes);

  cl_command_queue queue = world.queues[0].handle;
  for (const auto& buffer : world.kept_mapped) {
    trace_bytes("a kept mapping", {buffer->in_place, buffer->size});
    require("clEnqueueUnmapMemObject",
            clEnqueueUnmapMemObject(queue, buffer->handle, buffer->in_place, 0, nullptr, nullptr));
  }
  const Bytes bytes = world.host_blocks[0].bytes;
  for (const auto& buffer : world.buffers) {
    require("clEnqueueReadBuffer", clEnqueueReadBuffer(queue, buffer->handle, CL_TRUE, 0, buffer->size,
                                                       bytes.data(), 0, nullptr, nullptr));
    trace_bytes("a buffer", bytes.first(buffer->size));
  }
  for (const auto& image : world.images) {
    require("clEnqueueReadImage",
            clEnqueueReadImage(queue, image->handle, CL_TRUE, Triple{}.data(), image->extent.data(), 0, 0,
                               bytes.data(), 0, nullptr, nullptr));
    trace_bytes("an image", bytes.first(image->size));
  }
  require("clEnqueueUnmapMemObject",
          clEnqueueUnmapMemObject(queue, world.pinned, world.host_blocks.back().bytes.data(), 0, nullptr,
                                  nullptr));
  world.finish(world.queues[0]);
  world.await_callbacks();
}

}  // namespace

void run_sequence(const Sequence& sequence) {
  // Never destroyed on failure: commands may be pending, and releasing their objects could then hang.
  auto* const world = new World(sequence.seed);
  const std::vector<Step> steps = steps_by_weight(*world, sequence.replayable);
  for (const Step first : {make_program, create_buffer, create_buffer}) first(*world);
  for (std::size_t i = 0; i < sequence.length; ++i) {
    steps[world->below(steps.size())](*world);
    if (world->one_in(8)) make_mistake(*world, sequence.mistakes.at(world->below(sequence.mistakes.size())));
  }
  trace_all_memory(*world);
  delete world;
  trace("the end");
}

}  // namespace bulkhead::test::differential
