#pragma once

#include <numeric>
#include <string>
#include <vector>

#include "support/black_box.h"
#include "support/opencl.h"

namespace bulkhead::test {

// Launches kernels that take (global int* out, global int* in, local int* tile, int one) over two groups of
// four. `in` holds 0 to 15, and `out` 16 times 100. `tile` has four elements.
struct BoundsRig {
  static constexpr std::size_t kItems = 16;

  // Gives `out` as text.
  std::string run(cl_program program, const std::string& name) const {
    std::vector<cl_uint> values(kItems);
    std::iota(values.begin(), values.end(), 0);
    const cl::Memory in = cl::make_buffer(context, kItems * 4, CL_MEM_COPY_HOST_PTR, values.data());
    values.assign(kItems, 100);
    const cl::Memory out = cl::make_buffer(context, kItems * 4, CL_MEM_COPY_HOST_PTR, values.data());
    const cl::Kernel kernel = cl::make_kernel(program, name.c_str());
    cl::check(cl::set_arguments(kernel, out, in) | clSetKernelArg(kernel, 2, 16, nullptr) |
                  cl::set_argument(kernel, 3, 1),
              "setting arguments");
    launch(kernel);
    cl::check(cl::read(queue, out, values), "reading");
    return ::testing::PrintToString(values);
  }

  void launch(cl_kernel kernel) const {
    const std::size_t global = 8;
    const std::size_t local = 4;
    cl::check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr),
              "launching");
    cl::check(clFinish(queue), "waiting");
  }

  cl_device_id device = cl::first_device();
  cl::Context context = cl::make_context(device);
  cl::Queue queue = cl::make_queue(context, device);
};

// One line, in which `g` is the work-item's global id and `l` its local one.
inline std::string kernel_with(const std::string& name, const std::string& body) {
  return "kernel void " + name +
         "(global int* out, global int* in, local int* tile, int one) { int g = get_global_id(0), l = "
         "get_local_id(0); " +
         body + " }\n";
}

class BoundsFixture : public BlackBox {
 protected:
  Outcome run_checked(const Command& command, const Command& flags = {}) {
    return run_protected(command, joined({"--check=bounds", "--no-capsules"}, flags));
  }
};

}  // namespace bulkhead::test
