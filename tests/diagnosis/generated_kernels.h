#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace bulkhead::test {

// Random OpenCL C whose indexes are hard to prove things about. Its accesses may be out of bounds, but it has
// no other undefined behaviour, and it always ends.
//
// A driver takes long over each kernel, so one kernel holds many cases. Every kernel takes (global uint* out,
// global uint* in, global uint* sums, int which, int one), and runs the case `which`. `sums` needs an element
// for each work-item, and `one` must be 1.
struct GeneratedKernels {
  static constexpr std::size_t kItems = 6;
  static constexpr std::size_t kGroupSize = 3;

  GeneratedKernels(std::uint64_t seed, std::size_t case_count);

  static std::string kernel_of(std::size_t which);

  std::vector<std::string> cases;
  std::string source;
};

}  // namespace bulkhead::test
