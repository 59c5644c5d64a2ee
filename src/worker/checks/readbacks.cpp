#include "worker/checks/readbacks.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "base/state/byte_ranges.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

Readbacks::Readbacks(RealContext& context, cl_command_queue queue) : context_(context) {
  check(api(queue).clRetainCommandQueue(queue));
  queue_.reset(queue);
}

Real<cl_event> Readbacks::start(cl_mem source, state::ByteRange range, const std::vector<cl_event>& waits,
                                Judge judge) {
  const cl_icd_dispatch& cl = context_.cl();
  Real<cl_mem> copy = create(cl.clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                             range.size, nullptr);
  cl_event event = nullptr;
  check(cl.clEnqueueCopyBuffer(queue_.get(), source, copy.get(), range.start, 0, range.size,
                               static_cast<cl_uint>(waits.size()), data_or_null(waits), &event));
  Real<cl_event> copied(event);
  cl_event mapped = nullptr;
  cl_int status = CL_SUCCESS;
  void* bytes = cl.clEnqueueMapBuffer(queue_.get(), copy.get(), CL_FALSE, CL_MAP_READ, 0, range.size, 1,
                                      &event, &mapped, &status);
  check(status);
  pending_.push_back({std::move(copy),
                      Real<cl_event>(mapped),
                      {static_cast<std::uint8_t*>(bytes), range.size},
                      std::move(judge)});
  return copied;
}

void Readbacks::collect(NoticeSender& notices) {
  for (; !pending_.empty(); pending_.pop_front()) {
    Readback& oldest = pending_.front();
    // A failed one follows a failed launch, which the tracker looks into.
    const cl_int status = status_of(oldest.mapped.get());
    if (status > CL_COMPLETE) return;
    *oldest.done = true;
    if (status != CL_COMPLETE) continue;
    oldest.judge(oldest.bytes, notices);
    context_.cl().clEnqueueUnmapMemObject(context_.service_queue(), oldest.copy.get(), oldest.bytes.data(), 0,
                                          nullptr, nullptr);
    context_.cl().clFlush(context_.service_queue());
  }
}

}  // namespace bulkhead::worker
