#include "worker/run/buffer_locator.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/execution/launch.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

std::vector<std::uint64_t> BufferLocator::addresses_of(const std::vector<cl_mem>& buffers) {
  const cl_icd_dispatch& cl = context_.cl();
  if (!program_) {
    Real<cl_program> made = from_source(
        context_,
        "kernel void __bh_locate(global char* b, global ulong* out, uint i) { out[i] = (size_t)b; }");
    cl_device_id device = context_.device(0);
    check(cl.clBuildProgram(made.get(), 1, &device, "", nullptr, nullptr));
    program_ = std::move(made);
  }
  std::vector<std::uint64_t> addresses(buffers.size());
  const std::size_t bytes = addresses.size() * sizeof(std::uint64_t);
  const auto kernel = create(cl.clCreateKernel, program_.get(), "__bh_locate");
  const auto out = create(cl.clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE, bytes, nullptr);
  check(execution::set_handle(kernel.get(), 1, out.get()));
  const std::size_t one = 1;
  for (cl_uint index = 0; index < buffers.size(); ++index) {
    check(execution::set_handle(kernel.get(), 0, buffers[index]));
    check(cl.clSetKernelArg(kernel.get(), 2, sizeof index, &index));
    check(cl.clEnqueueNDRangeKernel(context_.service_queue(), kernel.get(), 1, nullptr, &one, &one, 0,
                                    nullptr, nullptr));
  }
  check(cl.clEnqueueReadBuffer(context_.service_queue(), out.get(), CL_TRUE, 0, bytes, addresses.data(), 0,
                               nullptr, nullptr));
  return addresses;
}

}  // namespace bulkhead::worker
