#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>

#include "support/opencl.h"
#include "support/workload.h"

namespace bulkhead::test {

// Memory of its own, any use of which faults once it has been given back.
struct HostArray {
  explicit HostArray(std::size_t size_in_bytes)
      : bytes(size_in_bytes),
        values(static_cast<cl_uint*>(
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {}
  void give_back() const { mprotect(values, bytes, PROT_NONE); }
  std::size_t items() const { return bytes / sizeof(cl_uint); }
  bool is_all(cl_uint value) const {
    return std::count(values, values + items(), value) == std::ptrdiff_t(items());
  }

  std::size_t bytes;
  cl_uint* values;
};

struct Filler : Workload {
  // The launch takes longer with more `rounds`.
  void fill(cl_mem target, std::size_t items, cl_uint value, cl_uint rounds = 0,
            const cl::Links& links = {}) const {
    cl::check(cl::set_arguments(kernel, target, value, rounds), "clSetKernelArg");
    cl::check(cl::launch(queue, kernel, items, links), "launching");
  }

  cl::Kernel kernel = cl::make_kernel(cl::build(context, R"(
      kernel void fill(global uint* out, uint value, uint rounds) {
        volatile uint sum = 0;
        for (uint i = 0; get_global_id(0) == 0 && i < rounds; ++i) sum += i;
        out[get_global_id(0)] = value;
      })"),
                                      "fill");
};

constexpr cl_uint kSlow = 20'000'000;

}  // namespace bulkhead::test
