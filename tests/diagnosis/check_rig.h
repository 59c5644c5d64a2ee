#pragma once

#include <map>
#include <string>

#include "support/opencl.h"

namespace bulkhead::test {

inline constexpr const char* kGuardedKernels = R"(
kernel void put(global uchar* unused, global uchar* target, int at) { target[at] = 1; }
kernel void also_put(global uchar* unused, global uchar* target, int at) { target[at] = 2; }
kernel void copy(global uint* from, global uint* to) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void add(global float* sums) { sums[get_global_id(0)] += 1; }
kernel void tenth(global int* a, global int* b, global int* c, global int* d, global int* e, global int* f,
                  global int* g, global int* h, global int* i, global int* last) { last[1] = 0; }
)";

// A queue, and kernels that write wherever they are told.
struct Rig {
  explicit Rig(cl_command_queue_properties properties = 0)
      : queue(cl::make_queue(context, device, properties)) {}

  template <typename... Values>
  void launch(const char* name, std::size_t items, const cl::Links& links, const Values&... values) {
    cl::Kernel& kernel = kernels[name];
    if (!kernel) kernel = cl::make_kernel(program, name);
    cl::check(cl::set_arguments(kernel, values...), "setting arguments");
    cl::check(cl::launch(queue, kernel, items, links), name);
  }

  void put(const char* name, cl_mem target, int at, const cl::Links& links = {}) {
    launch(name, 1, links, spare, target, at);
  }
  void finish() const { cl::check(clFinish(queue), "clFinish"); }

  cl_device_id device = cl::first_device();
  cl::Context context = cl::make_context(device);
  cl::Queue queue;
  cl::Program program = cl::build(context, kGuardedKernels);
  cl::Memory spare = cl::make_buffer(context, 16);
  std::map<std::string, cl::Kernel> kernels;
};

}  // namespace bulkhead::test
