#include "rig.h"

#include <CL/cl.h>
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "checks/rig.h"
#include "support/opencl.h"
#include "support/process.h"
#include "support/program.h"

namespace bulkhead::test {
namespace {

void step_and_read(const Command& arguments) {
  const KernelRig rig(kSteps);
  std::vector<cl_uint> by(5000);
  std::iota(by.begin(), by.end(), 1);
  std::vector<cl_uint> expected(by.size());
  const cl::Memory state = rig.buffer_of(expected);
  const cl::Memory steps = rig.buffer_of(by);
  const std::array kernels{rig.kernel("step_up", state, steps), rig.kernel("step_down", state, steps)};
  for (int launch = 1; launch <= std::stoi(arguments.at(0)); ++launch) {
    cl::check(cl::launch(rig.queue, kernels.at(1 - launch % 2), by.size()), "launching");
    for (std::size_t i = 0; i < by.size(); ++i)
      expected[i] = launch % 2 == 1 ? expected[i] * 3 + by[i] : expected[i] * 5 - by[i];
    if (launch % std::stoi(arguments.at(1)) != 0) continue;
    std::vector<cl_uint> values(by.size());
    cl::check(cl::read(rig.queue, state, values), "reading");
    if (values != expected) ADD_FAILURE() << "wrong after launch " << launch;
  }
  cl::check(clFinish(rig.queue), "waiting");
}

}  // namespace

const Program steps_and_reads("steps_and_reads", step_and_read);

std::vector<Flip> VerifyFixture::flips() {
  std::vector<Flip> all;
  std::ifstream file(environment()["TEST_DRIVER_STATE"] + "/flips");
  for (Flip flip; file >> flip.process >> flip.launch >> flip.byte;) all.push_back(flip);
  return all;
}

}  // namespace bulkhead::test
