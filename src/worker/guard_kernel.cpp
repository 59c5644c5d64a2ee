#include "worker/guard_kernel.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "drivers/profile.h"
#include "drivers/traits.h"
#include "wire/fields.h"
#include "wire/notices.h"
#include "worker/driver.h"
#include "worker/guarded_buffer.h"
#include "worker/real_program.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kBuffersPerLaunch = 8;

// One work-group for each buffer. The pattern's bytes are 0xa0 to 0xaf: as floats and doubles they are
// tiny but normal, so that adding to one or scaling it changes it.
constexpr const char* kGuardSource = R"(
typedef struct { ulong size[8]; uint seed[8]; uint first_slot, unused; } Job;

uint pattern(uint seed, uint word) {
  const uint mixed = (word + 1 + seed * 0x9e3779b9u) * 0x85ebca6bu;
  return (((mixed ^ (mixed >> 15)) * 0xc2b2ae35u) >> 3 & 0x0f0f0f0fu) | 0xa0a0a0a0u;
}

kernel void bulkhead_check_guards(global uint* b0, global uint* b1, global uint* b2, global uint* b3,
                                  global uint* b4, global uint* b5, global uint* b6, global uint* b7,
                                  global uint2* results, Job job) {
  const uint n = get_group_id(0), words = ZONE / 4;
  global uint* const front =
      n == 0 ? b0 : n == 1 ? b1 : n == 2 ? b2 : n == 3 ? b3 : n == 4 ? b4 : n == 5 ? b5 : n == 6 ? b6 : b7;
  global uint* const back = front + words + job.size[n] / 4;
  const uint shared = job.size[n] % 4;  // Bytes of back[0] that are the program's.

  local uint before, after;
  if (get_local_id(0) == 0) before = after = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < 2 * words + (shared != 0); i += get_local_size(0)) {
    global uint* const word = i < words ? front + i : back + (i - words);
    const uint expected = pattern(job.seed[n], i);
    if (*word == expected) continue;
    for (uint byte = i == words ? shared : 0; byte < 4; ++byte) {
      const uchar wanted = ((const uchar*)&expected)[byte];
      if (((global uchar*)word)[byte] == wanted) continue;
      ((global uchar*)word)[byte] = wanted;
      if (i < words) atomic_max(&before, ZONE - (4 * i + byte));
      else atomic_max(&after, 4 * (i - words) + byte + 1 - shared);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) results[job.first_slot + n] = (uint2)(before, after);
})";

struct GuardJob {
  std::array<cl_ulong, kBuffersPerLaunch> size{};
  std::array<cl_uint, kBuffersPerLaunch> seed{};
  cl_uint first_slot = 0;
  cl_uint unused = 0;
};

}  // namespace

GuardKernel::GuardKernel(RealContext& context) {
  const cl_icd_dispatch& cl = context.cl();
  const auto program =
      from_source(context, "#define ZONE " + std::to_string(GuardedBuffer::kZone) + "u\n" + kGuardSource);
  static_assert(drivers::is_assumed_everywhere(drivers::kKeepsBuildOptions));  // So this build has none.
  const cl_int built = cl.clBuildProgram(program.get(), 0, nullptr, nullptr, nullptr, nullptr);
  if (built != CL_SUCCESS) throw DriverError(built, "this driver cannot build the kernel that --check needs");
  kernel_ = create(cl.clCreateKernel, program.get(), "bulkhead_check_guards");
  for (cl_device_id device : context.devices()) {
    const wire::Answer most =
        ask(cl.clGetKernelWorkGroupInfo, kernel_.get(), device, CL_KERNEL_WORK_GROUP_SIZE);
    group_size_ = std::clamp<std::size_t>(wire::from_bytes<std::size_t>(most.value), 1, group_size_);
  }
}

void GuardKernel::enqueue(cl_command_queue queue, std::span<GuardedBuffer* const> buffers, cl_mem results,
                          std::size_t first_slot) {
  const cl_icd_dispatch& cl = api(queue);
  for (std::size_t done = 0; done < buffers.size(); done += kBuffersPerLaunch) {
    const std::size_t count = std::min(kBuffersPerLaunch, buffers.size() - done);
    GuardJob job{.first_slot = static_cast<cl_uint>(first_slot + done)};
    for (cl_uint i = 0; i < kBuffersPerLaunch; ++i) {
      cl_mem allocation = nullptr;
      if (i < count) {
        const GuardedBuffer& buffer = *buffers[done + i];
        allocation = buffer.allocation.get();
        job.size.at(i) = buffer.size;
        job.seed.at(i) = buffer.seed;
      }
      check(cl.clSetKernelArg(kernel_.get(), i, sizeof(cl_mem), &allocation));
    }
    check(cl.clSetKernelArg(kernel_.get(), kBuffersPerLaunch, sizeof(cl_mem), &results));
    check(cl.clSetKernelArg(kernel_.get(), kBuffersPerLaunch + 1, sizeof job, &job));
    const std::size_t items = count * group_size_;
    check(cl.clEnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &items, &group_size_, 0, nullptr,
                                    nullptr));
  }
}

}  // namespace bulkhead::worker
