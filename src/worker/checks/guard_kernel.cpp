#include "worker/checks/guard_kernel.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <fmt/format.h>
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/execution/launch.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"
#include "worker/objects/guarded_buffer.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kNarrowBuffers = 8;
constexpr std::size_t kWideBuffers =
    40;  // With their descriptions, within any device's 1,024 bytes of arguments.

// One work-group for each buffer. The pattern's bytes are 0xa0 to 0xaf: as floats and doubles they are
// tiny but normal, so that adding to one or scaling it changes it.
constexpr const char* kGuardSource = R"(
typedef struct { ulong size; uint seed, repairs; } Buffer;
typedef struct { Buffer of[BUFFERS]; } Job;

uint pattern(uint seed, uint word) {
  const uint mixed = (word + 1 + seed * 0x9e3779b9u) * 0x85ebca6bu;
  return (((mixed ^ (mixed >> 15)) * 0xc2b2ae35u) >> 3 & 0x0f0f0f0fu) | 0xa0a0a0a0u;
}

kernel void bulkhead_check_guards(PARAMETERS global uint2* results, uint first_slot, Job job) {
  const uint n = get_group_id(0), words = ZONE / 4;
  global uint* const front = NTH_BUFFER;
  const Buffer buffer = NTH_DESCRIPTION;
  global uint* const back = front + words + buffer.size / 4;
  const uint shared = buffer.size % 4;  // Bytes of back[0] that are the program's.

  local uint before, after;
  if (get_local_id(0) == 0) before = after = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < 2 * words + (shared != 0); i += get_local_size(0)) {
    global uint* const word = i < words ? front + i : back + (i - words);
    const uint expected = pattern(buffer.seed, i);
    if (*word == expected) continue;
    for (uint byte = i == words ? shared : 0; byte < 4; ++byte) {
      const uchar wanted = ((const uchar*)&expected)[byte];
      if (((global uchar*)word)[byte] == wanted) continue;
      if (buffer.repairs) ((global uchar*)word)[byte] = wanted;
      if (i < words) atomic_max(&before, ZONE - (4 * i + byte));
      else atomic_max(&after, 4 * (i - words) + byte + 1 - shared);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) results[first_slot + n] = (uint2)(before, after);
})";

// What the guard kernel is told about one buffer.
struct BufferDescription {
  cl_ulong size = 0;
  cl_uint seed = 0;
  cl_uint repairs = 0;
};

// An index that varies would make a GPU copy the whole Job for each work-item, so these are chains of
// choices.
std::string guard_source(std::size_t buffers) {
  std::string parameters;
  std::string nth_buffer;
  std::string nth_description;
  for (std::size_t n = 0; n < buffers; ++n) {
    parameters += fmt::format("global uint* b{}, ", n);
    nth_buffer += fmt::format("n == {0} ? b{0} : ", n);
    nth_description += fmt::format("n == {0} ? job.of[{0}] : ", n);
  }
  return fmt::format(
      "#define ZONE {}u\n#define BUFFERS {}\n#define PARAMETERS {}\n#define NTH_BUFFER {}b0\n"
      "#define NTH_DESCRIPTION {}job.of[0]\n{}",
      GuardedBuffer::kZone, buffers, parameters, nth_buffer, nth_description, kGuardSource);
}

}  // namespace

GuardKernel::Variant::Variant(RealContext& context, std::size_t most_buffers) : serials_set(most_buffers) {
  const cl_icd_dispatch& cl = context.cl();
  const auto program = from_source(context, guard_source(most_buffers));
  static_assert(drivers::is_assumed_everywhere(drivers::kKeepsBuildOptions));  // So this build has none.
  const cl_int built = cl.clBuildProgram(program.get(), 0, nullptr, nullptr, nullptr, nullptr);
  if (built != CL_SUCCESS) throw DriverError(built, "this driver cannot build the kernel that --check needs");
  kernel = create(cl.clCreateKernel, program.get(), "bulkhead_check_guards");
  for (cl_device_id device : context.devices()) {
    const wire::Answer most =
        ask(cl.clGetKernelWorkGroupInfo, kernel.get(), device, CL_KERNEL_WORK_GROUP_SIZE);
    group_size = std::clamp<std::size_t>(wire::from_bytes<std::size_t>(most.value), 1, group_size);
  }
}

GuardKernel::GuardKernel(RealContext& context) : context_(context), narrow_(context, kNarrowBuffers) {}

void GuardKernel::enqueue(cl_command_queue queue, std::span<GuardedBuffer* const> buffers, cl_mem results,
                          std::size_t first_slot, Repair repair) {
  const cl_icd_dispatch& cl = api(queue);
  while (!buffers.empty()) {
    const bool is_wide = buffers.size() > kNarrowBuffers && !buffers.front()->shared_writers.empty();
    if (is_wide && !wide_) wide_.emplace(context_, kWideBuffers);
    Variant& variant = is_wide ? *wide_ : narrow_;
    cl_kernel kernel = variant.kernel.get();
    const auto width = static_cast<cl_uint>(variant.serials_set.size());
    const std::size_t count = std::min<std::size_t>(width, buffers.size());
    std::array<BufferDescription, kWideBuffers> job{};
    for (cl_uint i = 0; i < width; ++i) {
      const GuardedBuffer* const buffer = i < count ? buffers[i] : nullptr;
      if (buffer != nullptr)
        job.at(i) = {buffer->size, buffer->seed,
                     repair == Repair::kAll || buffer->shared_writers.empty() ? 1U : 0U};
      const std::uint64_t serial = buffer != nullptr ? buffer->serial : 0;
      if (std::exchange(variant.serials_set[i], std::nullopt) != serial)
        check(execution::set_handle(kernel, i, buffer != nullptr ? buffer->allocation.get() : nullptr));
      variant.serials_set[i] = serial;
    }
    const auto slot = static_cast<cl_uint>(first_slot);
    check(execution::set_handle(kernel, width, results));
    check(cl.clSetKernelArg(kernel, width + 1, sizeof slot, &slot));
    check(cl.clSetKernelArg(kernel, width + 2, width * sizeof(BufferDescription), job.data()));
    const std::size_t items = count * variant.group_size;
    check(cl.clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &variant.group_size, 0, nullptr,
                                    nullptr));
    buffers = buffers.subspan(count);
    first_slot += count;
  }
}

}  // namespace bulkhead::worker
