#include "worker/objects/checksums.h"

#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/execution/launch.h"
#include "base/state/fields.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kSumsPerPage = 4096;
constexpr std::size_t kBuffersPerLaunch = 4;
constexpr std::size_t kLargestGroup = 256;
constexpr std::size_t kGroupsPerComputeUnit = 8;
// What is worth a work-group of its own.
constexpr std::size_t kBytesPerGpuGroup = std::size_t{16} << 10;
constexpr std::size_t kBytesPerCpuGroup = std::size_t{256} << 10;

// A row of work-groups for each buffer. A GPU's work-items interleave. On a CPU a group has one work-item,
// which takes one run of the buffer.
constexpr const char* kSource = R"(
#define ADD(words, indexes) { uint4 l, h; MIX(words, indexes, l, h) parity ^= words; low += l; high += h; }

kernel void bulkhead_checksum(global uint* sums, uint first_sum, ulong4 sizes, global const uint4* b0,
                              global const uint4* b1, global const uint4* b2, global const uint4* b3) {
  const uint n = get_group_id(1);
  global const uint4* const data = n == 0 ? b0 : n == 1 ? b1 : n == 2 ? b2 : b3;
  const ulong size = n == 0 ? sizes.x : n == 1 ? sizes.y : n == 2 ? sizes.z : sizes.w;
  const ulong count = size / 16, item = get_global_id(0), items = get_global_size(0);
  const bool in_runs = get_local_size(0) == 1;
  const ulong run = count / items + 1, end = in_runs ? min(count, (item + 1) * run) : count;
  uint4 parity = 0, low = 0, high = 0;
  for (ulong at = in_runs ? item * run : item; at < end; at += in_runs ? 1 : items) {
    const uint4 words = data[at];
    ADD(words, (uint)(4 * at) + (uint4)(0, 1, 2, 3))
  }
  uint4 own = (uint4)(parity.x ^ parity.y ^ parity.z ^ parity.w, low.x + low.y + low.z + low.w,
                      high.x + high.y + high.z + high.w, 0);
  for (ulong at = 16 * count; item == 0 && at < size; at += 4) {
    uint word = 0, l, h;
    for (uint byte = 0; byte < 4 && at + byte < size; ++byte)
      word |= (uint)((global const uchar*)data)[at + byte] << 8 * byte;
    MIX(word, (uint)(at / 4), l, h)
    own = (uint4)(own.x ^ word, own.y + l, own.z + h, 0);
  }

  local uint4 all[256];
  const uint me = get_local_id(0);
  all[me] = own;
  for (uint step = get_local_size(0) / 2; step != 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < step) all[me] = own = (uint4)(own.x ^ all[me + step].x, own.yzw + all[me + step].yzw);
  }
  if (me != 0) return;
  global uint* const sum = sums + 4 * (first_sum + n);
  atomic_xor(sum, own.x);
  atomic_add(sum + 1, own.y);
  atomic_add(sum + 2, own.z);
})";

}  // namespace

cl_int ChecksumTaker::enqueue(const wire::TakeChecksums& request, const execution::Slot& slot,
                              execution::Handles& objects) {
  const bool was_muted = context_.mute(true);
  cl_int status = CL_SUCCESS;
  try {
    take(request, slot, objects);
  } catch (const DriverError&) {
    // On an out-of-order queue, a marker with no wait list waits for the steps that were taken too.
    status = context_.cl().clEnqueueMarkerWithWaitList(slot.queue, 0, nullptr, slot.event);
  }
  context_.mute(was_muted);
  return status;
}

void ChecksumTaker::take(const wire::TakeChecksums& request, const execution::Slot& slot,
                         execution::Handles& objects) {
  OnDevice& device = device_of(slot.queue);
  Page& page = page_for(device, request.sources.size());
  const Taken taken{request.key, &page, page.used, request.sources.size()};
  std::vector<cl_event> waits = slot.waits;
  Real<cl_event> latest;
  for (auto source = request.sources.begin(); source != request.sources.end();) {
    std::vector<Buffer> buffers;
    const bool is_image = source->image_extent.has_value();
    if (is_image) {
      latest = copy_pixels(device, objects.memory(source->object), *source, slot.queue, waits);
      waits = {latest.get()};
      buffers.push_back({device.pixels.get(), source++->bytes});
    }
    for (; source != request.sources.end() && !source->image_extent && buffers.size() < kBuffersPerLaunch;
         ++source)
      buffers.push_back({objects.memory(source->object), source->bytes});

    const bool needs_event = is_image || slot.event != nullptr || source != request.sources.end();
    cl_event event = nullptr;
    launch(device, page, buffers, {slot.queue, waits, needs_event ? &event : nullptr});
    latest.reset(event);
    waits = {event};
    if (is_image) {
      check(api(event).clRetainEvent(event));
      device.pixels_used.reset(event);
    }
  }
  if (slot.event != nullptr) *slot.event = latest.release();
  taken_.push_back(taken);
}

ChecksumTaker::OnDevice& ChecksumTaker::device_of(cl_command_queue queue) {
  const cl_icd_dispatch& cl = context_.cl();
  if (!kernel_) {
    if (std::exchange(is_refused_, true)) throw DriverError(CL_BUILD_PROGRAM_FAILURE);
    const auto program = from_source(context_, std::string(wire::kChecksumMixSource) + kSource);
    static_assert(drivers::is_assumed_everywhere(drivers::kKeepsBuildOptions));  // So this build has none.
    check(cl.clBuildProgram(program.get(), 0, nullptr, nullptr, nullptr, nullptr));
    kernel_ = create(cl.clCreateKernel, program.get(), "bulkhead_checksum");
  }
  cl_device_id handle =
      context_.devices().size() == 1
          ? context_.device(0)
          : wire::from_bytes<cl_device_id>(ask(cl.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE).value);
  const auto [entry, is_new] = devices_.try_emplace(handle);
  OnDevice& device = entry->second;
  if (!is_new) return device;
  device.compute_units = std::max(
      wire::from_bytes<cl_uint>(ask(cl.clGetDeviceInfo, handle, CL_DEVICE_MAX_COMPUTE_UNITS).value), 1U);
  const auto most = wire::from_bytes<std::size_t>(
      ask(cl.clGetKernelWorkGroupInfo, kernel_.get(), handle, CL_KERNEL_WORK_GROUP_SIZE).value);
  if (!context_.profile().has(drivers::kUsesHostCores))
    device.group_size = std::bit_floor(std::clamp<std::size_t>(most, 1, kLargestGroup));
  return device;
}

ChecksumTaker::Page& ChecksumTaker::page_for(OnDevice& device, std::size_t count) {
  if (device.page < device.pages.size() && device.pages[device.page].used + count > kSumsPerPage)
    ++device.page;
  if (device.page < device.pages.size()) return device.pages[device.page];
  std::vector<cl_uint4> zeros(kSumsPerPage);
  auto buffer =
      create(context_.cl().clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
             kSumsPerPage * sizeof(cl_uint4), zeros.data());
  return device.pages.emplace_back(Page{std::move(buffer), std::move(zeros)});
}

Real<cl_event> ChecksumTaker::copy_pixels(OnDevice& device, cl_mem image,
                                          const wire::TakeChecksums::Source& source, cl_command_queue queue,
                                          std::vector<cl_event> waits) {
  if (source.bytes > device.pixel_bytes) {
    device.pixels =
        create(context_.cl().clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE, source.bytes, nullptr);
    device.pixel_bytes = source.bytes;
  }
  if (device.pixels_used) waits.push_back(device.pixels_used.get());
  constexpr state::Size3 kCorner{};
  cl_event event = nullptr;
  check(context_.cl().clEnqueueCopyImageToBuffer(
      queue, image, device.pixels.get(), kCorner.data(), source.image_extent.value().data(), 0,
      static_cast<cl_uint>(waits.size()), data_or_null(waits), &event));
  return Real<cl_event>(event);
}

void ChecksumTaker::launch(const OnDevice& device, Page& page, std::span<const Buffer> buffers,
                           const execution::Slot& slot) {
  const cl_icd_dispatch& cl = context_.cl();
  std::array<cl_ulong, kBuffersPerLaunch> sizes{};
  for (cl_uint index = 0; index < kBuffersPerLaunch; ++index) {
    const Buffer buffer = index < buffers.size() ? buffers[index] : Buffer();
    sizes.at(index) = buffer.bytes;
    check(execution::set_handle(kernel_.get(), 3 + index, buffer.handle));
  }
  check(execution::set_handle(kernel_.get(), 0, page.buffer.get()));
  check(cl.clSetKernelArg(kernel_.get(), 1, sizeof page.used, &page.used));
  check(cl.clSetKernelArg(kernel_.get(), 2, sizeof sizes, sizes.data()));
  const std::size_t wanted =
      std::ranges::max(sizes) / (device.group_size == 1 ? kBytesPerCpuGroup : kBytesPerGpuGroup);
  const std::size_t groups = std::clamp<std::size_t>(wanted, 1, kGroupsPerComputeUnit * device.compute_units);
  const std::array<std::size_t, 2> global{groups * device.group_size, buffers.size()};
  const std::array<std::size_t, 2> local{device.group_size, 1};
  check(cl.clEnqueueNDRangeKernel(slot.queue, kernel_.get(), 2, nullptr, global.data(), local.data(),
                                  static_cast<cl_uint>(slot.waits.size()), data_or_null(slot.waits),
                                  slot.event));
  page.used += static_cast<cl_uint>(buffers.size());
}

wire::Checksums ChecksumTaker::collect() {
  for (auto& [handle, device] : devices_) {
    device.page = 0;
    for (Page& page : device.pages) {
      page.sums_before.assign(page.sums.begin(), page.sums.begin() + page.used);
      if (page.used == 0) continue;
      check(context_.cl().clEnqueueReadBuffer(context_.service_queue(), page.buffer.get(), CL_TRUE, 0,
                                              std::exchange(page.used, 0) * sizeof(cl_uint4),
                                              page.sums.data(), 0, nullptr, nullptr));
    }
  }
  wire::Checksums all;
  for (const Taken& taken : std::exchange(taken_, {})) {
    std::vector<wire::Checksum>& sums = all[taken.key];
    for (std::size_t index = taken.first; index < taken.first + taken.count; ++index) {
      const cl_uint4& now = taken.page->sums[index];
      const cl_uint4& before = taken.page->sums_before[index];
      sums.push_back({now.s[0] ^ before.s[0], now.s[1] - before.s[1], now.s[2] - before.s[2]});
    }
  }
  return all;
}

}  // namespace bulkhead::worker
