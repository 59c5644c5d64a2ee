// Where recovery cannot be shown to be right, the context is lost and the report says why.

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using NoRecovery = BlackBox;

PROGRAM(reads_what_differs_in_each_process) {
  const Workload work;
  // A checkpoint after the launch would rightly keep its result. None is taken of more data than the budget.
  constexpr std::size_t kBallastBytes = 2 << 20;
  const cl::Memory ballast = cl::make_buffer(work.context, kBallastBytes);
  const cl_uint one = 1;
  ASSERT_EQ(clEnqueueFillBuffer(work.queue, ballast, &one, sizeof one, 0, kBallastBytes, 0, nullptr, nullptr),
            CL_SUCCESS);
  // Where the stack lies is the one thing that a kernel can see of its process.
  const cl::Program program = cl::build(work.context, R"(kernel void where(global uint* out) {
    volatile uint here = 0;
    *out = ((ulong)&here >> 12) + here;
  })");
  work.result_of(program, "where");
  kill_workers();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
}

TEST_F(NoRecovery, WhenReplayDiffersFromWhatWasRead) {
  REQUIRE_POCL();
  if (read_file("/proc/sys/kernel/randomize_va_space") == "0\n") GTEST_SKIP() << "addresses do not vary here";
  const Outcome outcome = run_protected(reads_what_differs_in_each_process(), {"--journal-budget", "1MiB"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(report_kinds(), ElementsAre("fault"));
  EXPECT_THAT(outcome.err, HasSubstr("replay gave other data"));
}

PROGRAM(expects_its_first_step_to_lose_the_context) {
  Workload work;
  work.try_step();
  EXPECT_EQ(clFinish(work.queue), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
}

TEST_F(NoRecovery, WhenItMakesNoProgress) {
  REQUIRE_POCL();
  plan_failure("kill", "kernel:mix_in");
  EXPECT_TRUE(succeeded(run_protected(expects_its_first_step_to_lose_the_context())));
  ASSERT_THAT(report_kinds(), Contains("fault"));
  EXPECT_EQ(reports().back()["kernel"], "") << "a kill makes no launch guilty";
}

TEST_F(NoRecovery, ForALaunchThatCrashedOnceEvenIfReplayPasses) {
  REQUIRE_POCL();
  for (const char* failure : {"crash", "poison"}) {
    plan_failure(failure, "kernel:mix_in", "1");
    EXPECT_TRUE(succeeded(run_protected(expects_its_first_step_to_lose_the_context()))) << failure;
  }
  EXPECT_THAT(report_kinds(), ElementsAre("fault", "fault"));
}

PROGRAM(outgrows_the_journal) {
  Workload work;
  const std::vector<cl_uint> large(4 << 20, 1);
  const cl::Memory buffer = cl::make_buffer(work.context, large.size() * sizeof(cl_uint));
  ASSERT_EQ(cl::write(work.queue, buffer, large), CL_SUCCESS);
  ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
  kill_workers();
  std::vector<cl_uint> read(large.size());
  ASSERT_EQ(cl::read(work.queue, buffer, read), std::stoi(arguments.at(0)));
  EXPECT_TRUE(arguments[0] != "0" || read == large);
}

TEST_F(NoRecovery, InAnUnprotectedStretchAndTheCureWorks) {
  const Outcome outcome = run_protected(outgrows_the_journal({"-5"}), {"--journal-budget", "1MiB"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("--recover always"));
  EXPECT_TRUE(succeeded(
      run_protected(outgrows_the_journal({"0"}), {"--journal-budget", "1MiB", "--recover", "always"})));
  EXPECT_THAT(report_kinds(), ElementsAre("fault", "recovered"));
}

PROGRAM(uses_svm) {
  const Workload work;
  void* const shared = clSVMAlloc(work.context, CL_MEM_READ_WRITE, Workload::kBytes, 0);
  ASSERT_NE(shared, nullptr);
  work.verify();
  kill_workers();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
  clSVMFree(work.context, shared);
}

TEST_F(NoRecovery, ForAContextWithSvm) {
  const Outcome outcome = run_protected(uses_svm(), {"--recover", "always"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AnyOf(HasSubstr("SVM"), HasSubstr("shared virtual memory")));
}

PROGRAM(includes_through_a_macro) {
  write_file("value.h", "#define VALUE 1\n");
  const Workload work;
  const cl::Program program = cl::build(
      work.context,
      "#define NAME \"value.h\"\n#include NAME\nkernel void k(global uint* out) { *out = VALUE; }", "-I .");
  write_file("value.h", "#define VALUE 2\n");
  kill_workers();
  ASSERT_EQ(work.try_verify(), std::stoi(arguments.at(0)));
  EXPECT_TRUE(arguments[0] != "0" || work.result_of(program, "k") == 1);
}

TEST_F(NoRecovery, ForABuildWithUnknownInputsWhoseBinaryIsCostlyAndTheCureWorks) {
  REQUIRE_POCL();
  const Outcome outcome = run_protected(includes_through_a_macro({"-5"}));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("--recover always"));
  EXPECT_TRUE(succeeded(run_protected(includes_through_a_macro({"0"}), {"--recover", "always"})));
}

}  // namespace
}  // namespace bulkhead::test
