// Ordinary errors, explained under any check.

#include "rig.h"

namespace bulkhead::test {
namespace {

using ExplainedErrors = ChecksFixture;

constexpr const char* kTotal = "kernel void total(global int* x, uint length) { x[0] = length; }";

PROGRAM(makes_ordinary_errors) {
  const KernelRig rig(kTotal);
  const cl::Memory buffer = rig.zeros();
  const auto launch = [&](cl_kernel kernel, std::size_t global, std::size_t local) {
    return clEnqueueNDRangeKernel(rig.queue, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr);
  };
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(launch(rig.kernel("total", buffer), 16, 4), CL_INVALID_KERNEL_ARGS);
    EXPECT_EQ(launch(rig.kernel("total", buffer, 1), 128, 128), CL_INVALID_WORK_GROUP_SIZE);
    EXPECT_EQ(cl::set_argument(cl::make_kernel(rig.program, "total"), 1, cl_long{}), CL_INVALID_ARG_SIZE);
    EXPECT_THROW(cl::make_kernel(rig.program, "totl"), cl::Failure);
    EXPECT_THROW(cl::build(rig.context, "kernel void k() { undeclared_name; }"), cl::Failure);
  }
}

TEST_F(ExplainedErrors, AreSaidOnceWithTheirNumbersAndAreNoReports) {
  REQUIRE_POCL();
  environment()["POCL_MAX_WORK_GROUP_SIZE"] = "64";
  const Outcome outcome = run_protected(makes_ordinary_errors(), {"--check=sync", "--error-exitcode", "9"});
  EXPECT_TRUE(succeeded(outcome));
  for (const char* line :
       {"(-52): kernel 'total' was launched before its argument 1 ('length', of type uint) was set",
        "(-54): kernel 'total' was given a local size of 128, and the device's limit is 64",
        "(-51): kernel 'total' was given 8 bytes for its argument 1 ('length', of type uint)",
        "(-46): kernel 'totl' was asked for, and the program has 'total'",
        "with this log:", "'undeclared_name'"})
    EXPECT_EQ(count_of(line, outcome.err), 1) << line << outcome;
  EXPECT_THAT(run_protected(makes_ordinary_errors()).err, Not(HasSubstr("bulkhead:")));
}

PROGRAM(fills_the_device) {
  const KernelRig rig(kTotal);
  std::vector<cl::Memory> buffers(4);
  cl_int status = CL_SUCCESS;
  for (cl::Memory& buffer : buffers)
    buffer = cl::Memory(clCreateBuffer(rig.context, 0, 1 << 20, nullptr, &status));
  EXPECT_EQ(status, CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

TEST_F(ExplainedErrors, NoMemoryListsWhatIsLive) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_MAX_MEMORY", "4000000"}});
  const Outcome outcome = run_protected(fills_the_device(), {"--check=sync"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("CL_MEM_OBJECT_ALLOCATION_FAILURE (-4)"),
                                 HasSubstr("live: 3 buffers (3 MiB) made at ")));
}

}  // namespace
}  // namespace bulkhead::test
