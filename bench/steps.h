#pragma once

// Steps and checks that several cases share.

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>

#include "support/workload.h"

namespace bulkhead::bench {

inline constexpr std::array<std::size_t, 2> kSmallAndLarge{4 << 10, 16 << 20};

inline void expect(bool is_right) {
  if (!is_right) throw std::runtime_error("wrong result");
}

inline void expect_all(std::span<const cl_uint> values, cl_uint expected) {
  expect(std::ranges::all_of(values, [&](cl_uint value) { return value == expected; }));
}

inline void expect_all(const test::Workload& work, cl_mem buffer, std::size_t bytes, cl_uint expected) {
  std::vector<cl_uint> values(bytes / sizeof(cl_uint));
  test::cl::check(test::cl::read(work.queue, buffer, values), "reading");
  expect_all(values, expected);
}

// What launch_mix() makes of each value.
constexpr cl_uint mixed(cl_uint value) { return value * 31 + 1; }

inline void launch_mix(const test::Workload& work, cl_mem buffer, std::size_t bytes) {
  test::cl::check(test::cl::set_arguments(work.mix, buffer, cl_uint{1}), "clSetKernelArg");
  test::cl::check(test::cl::launch(work.queue, work.mix, bytes / sizeof(cl_uint)), "launching");
}

// Takes the status of an enqueue, and waits for the command.
inline void complete(const test::Workload& work, cl_int status) {
  test::cl::check(status, "enqueueing");
  test::cl::check(clFinish(work.queue), "clFinish");
}

inline void unmap(const test::Workload& work, cl_mem buffer, void* pointer) {
  complete(work, clEnqueueUnmapMemObject(work.queue, buffer, pointer, 0, nullptr, nullptr));
}

}  // namespace bulkhead::bench
