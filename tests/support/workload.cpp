#include "support/workload.h"

#include <numeric>
#include <stdexcept>

namespace bulkhead::test {

const char* const Workload::kSource = R"(
kernel void mix_in(global uint* values, uint step) {
  size_t i = get_global_id(0);
  values[i] = values[i] * 31u + step;
}
kernel void wild_write(global uint* values, ulong distance) {
  values[distance + get_global_id(0)] = 1;
}
kernel void endless(volatile global uint* values, uint never) {
  while (values[0] != never) values[1]++;
}
)";

Workload::Workload(cl_device_id on, cl::Context in)
    : device(on),
      context(std::move(in)),
      queue(cl::make_queue(context, device)),
      program(cl::build(context, kSource)),
      mix(cl::make_kernel(program, "mix_in")),
      expected(kItems) {
  std::iota(expected.begin(), expected.end(), 1);
  buffer = cl::make_buffer(context, kBytes, CL_MEM_COPY_HOST_PTR, expected.data());
}

void Workload::step(const cl::Links& links) { cl::check(try_step(links), "launching mix_in"); }

cl_int Workload::try_step(const cl::Links& links) {
  cl_int status = cl::set_arguments(mix, buffer, ++steps);
  if (status == CL_SUCCESS) status = cl::launch(queue, mix, kItems, links);
  if (status != CL_SUCCESS) return status;
  for (cl_uint& value : expected) value = value * 31 + steps;
  return CL_SUCCESS;
}

cl_int Workload::launch_wild_write(const cl::Links& links) const {
  // Past every mapping, on the host and on a GPU, so the write cannot land quietly.
  constexpr cl_ulong kFarAway = cl_ulong{1} << 46;
  const cl::Kernel kernel = cl::make_kernel(program, "wild_write");
  const cl_int status = cl::set_arguments(kernel, buffer, kFarAway);
  return status != CL_SUCCESS ? status : cl::launch(queue, kernel, kItems, links);
}

cl_int Workload::launch_endless_on(cl_command_queue on, const cl::Links& links) const {
  const cl::Kernel kernel = cl::make_kernel(program, "endless");
  const cl_int status = cl::set_arguments(kernel, buffer, ~expected[0]);
  return status != CL_SUCCESS ? status : cl::launch(on, kernel, 1, links);
}

cl_int Workload::crash() const {
  const cl_int status = launch_wild_write();
  return status != CL_SUCCESS ? status : clFinish(queue);
}

void Workload::verify() const { cl::check(try_verify(), "reading the buffer"); }

cl_int Workload::try_verify() const {
  std::vector<cl_uint> actual(kItems);
  const cl_int status = cl::read(queue, buffer, actual);
  if (status == CL_SUCCESS && actual != expected) {
    throw std::runtime_error("wrong values after step " + std::to_string(steps));
  }
  return status;
}

cl_uint Workload::result_of(cl_kernel kernel) const {
  const cl::Memory out = cl::make_buffer(context, sizeof(cl_uint));
  const cl_uint last = cl::info<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS) - 1;
  cl::check(cl::set_argument(kernel, last, out), "clSetKernelArg");
  cl::check(cl::launch(queue, kernel, 1), "launching");
  std::vector<cl_uint> result(1);
  cl::check(cl::read(queue, out, result), "reading the result");
  return result[0];
}

void Workload::release_all_but_the_buffer() {
  mix.reset();
  program.reset();
  queue.reset();
  context.reset();
}

void Workload::reopen_queue() {
  queue = cl::make_queue(cl::info<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT), device);
}

void do_healthy_work(cl_device_id device) {
  Workload work(device);
  work.step();
  work.verify();
}

}  // namespace bulkhead::test
