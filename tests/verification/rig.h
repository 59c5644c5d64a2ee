#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "checks/rig.h"
#include "support/black_box.h"
#include "support/process.h"
#include "support/program.h"

namespace bulkhead::test {

// Each launch changes every element in place, so one wrong bit stays wrong to the end.
inline constexpr const char* kSteps = R"(
kernel void step_up(global uint* state, global const uint* by) { size_t i = get_global_id(0); state[i] = state[i] * 3 + by[i]; }
kernel void step_down(global uint* state, global const uint* by) { size_t i = get_global_id(0); state[i] = state[i] * 5 - by[i]; }
)";

// Arguments: the launches, and how many come between two reads. The two kernels take turns. It fails unless
// every read is right.
extern const Program steps_and_reads;

// One of the test driver's flips.
struct Flip {
  int process = 0;
  std::int64_t launch = 0;
  std::size_t byte = 0;
};

class VerifyFixture : public ChecksFixture {
 protected:
  std::vector<Flip> flips();
};

class FlippingFixture : public VerifyFixture {
  void SetUp() override { REQUIRE_POCL(); }
};

}  // namespace bulkhead::test
