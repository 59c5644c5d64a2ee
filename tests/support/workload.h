#pragma once

#include <cstddef>
#include <vector>

#include "support/opencl.h"

namespace bulkhead::test {

// A context with one buffer whose right contents the host knows. Each step depends on all before it, so a
// launch that is lost, repeated or reordered shows. Its kernels are `mix_in`, `wild_write` and `endless`.
struct Workload {
  static constexpr std::size_t kItems = 256;
  static constexpr std::size_t kBytes = kItems * sizeof(cl_uint);
  static const char* const kSource;

  explicit Workload(cl_device_id on = cl::first_device()) : Workload(on, cl::make_context(on)) {}
  Workload(cl_device_id on, cl::Context in);

  // These enqueue and do not wait.
  void step(const cl::Links& links = {});
  cl_int try_step(const cl::Links& links = {});
  cl_int launch_wild_write(const cl::Links& links = {}) const;
  cl_int launch_endless(const cl::Links& links = {}) const { return launch_endless_on(queue, links); }
  cl_int launch_endless_on(cl_command_queue on, const cl::Links& links = {}) const;

  // Launches wild_write and waits. Returns the first error.
  cl_int crash() const;

  // Reads the buffer. Throws on wrong values; verify() also on an error.
  void verify() const;
  cl_int try_verify() const;

  // Runs one item of a kernel whose last argument is `global uint*`, and returns what it wrote there.
  cl_uint result_of(cl_kernel kernel) const;
  cl_uint result_of(cl_program from, const char* kernel) const {
    return result_of(cl::make_kernel(from, kernel));
  }

  // The commonest leak. reopen_queue() then makes verify() possible again.
  void release_all_but_the_buffer();
  void reopen_queue();

  cl_device_id device;
  cl::Context context;
  cl::Queue queue;
  cl::Program program;
  cl::Kernel mix;
  std::vector<cl_uint> expected;
  cl::Memory buffer;
  cl_uint steps = 0;
};

// Creates, uses, checks and releases a new context.
void do_healthy_work(cl_device_id device = cl::first_device());

}  // namespace bulkhead::test
