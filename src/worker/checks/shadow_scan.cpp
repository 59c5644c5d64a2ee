#include "worker/checks/shadow_scan.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/execution/launch.h"
#include "worker/build/real_program.h"
#include "worker/checks/readbacks.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/objects/shadow.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kSmallestScanned = std::size_t{1} << 20;
constexpr std::size_t kScanningItems = std::size_t{1} << 16;

// A uint of the shadow stands for 16 of the buffer's bytes.
constexpr const char* kScanSource = R"(
kernel void __bh_scan(global const uint* bits, global uchar* has_gap, ulong size) {
  uint unwritten = 0;
  for (ulong i = get_global_id(0); i < size / 16 && !unwritten; i += get_global_size(0)) unwritten = bits[i];
  ulong byte = size / 16 * 16 + get_global_id(0);
  if (unwritten || (byte < size && ((global const uchar*)bits)[byte / 4] >> byte % 4 & 1)) *has_gap = 1;
})";

}  // namespace

bool ShadowScan::is_due(Shadow& shadow) {
  ++shadow.launches;
  return shadow.bits && shadow.size >= kSmallestScanned && shadow.launches % 3 == 0 &&
         std::has_single_bit(shadow.launches / 3);
}

void ShadowScan::start(const std::shared_ptr<Shadow>& shadow, cl_command_queue queue,
                       const std::vector<cl_event>& waits, Readbacks& readbacks) try {
  const cl_icd_dispatch& cl = context_.cl();
  if (!kernel_) {
    const Real<cl_program> program = from_source(context_, kScanSource);
    check(cl.clBuildProgram(program.get(), 0, nullptr, nullptr, nullptr, nullptr));
    kernel_ = create(cl.clCreateKernel, program.get(), "__bh_scan");
  }
  cl_uchar no = 0;
  const Real<cl_mem> has_gap =
      create(cl.clCreateBuffer, context_.handle(), CL_MEM_COPY_HOST_PTR, sizeof no, &no);
  const cl_ulong size = shadow->size;
  check(execution::set_handle(kernel_.get(), 0, shadow->bits.get()));
  check(execution::set_handle(kernel_.get(), 1, has_gap.get()));
  check(cl.clSetKernelArg(kernel_.get(), 2, sizeof size, &size));
  cl_event event = nullptr;
  check(cl.clEnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &kScanningItems, nullptr,
                                  static_cast<cl_uint>(waits.size()), data_or_null(waits), &event));
  const Real<cl_event> scanned(event);
  readbacks.start(has_gap.get(), {0, sizeof no}, {event},
                  [weak = std::weak_ptr(shadow)](std::span<const std::uint8_t> answer, NoticeSender&) {
                    if (const std::shared_ptr<Shadow> alive = weak.lock(); alive && answer[0] == 0)
                      alive->give_up();
                  });
} catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): it would only have saved time.
}

}  // namespace bulkhead::worker
