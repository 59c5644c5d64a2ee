// Where recovery cannot be shown to be right, the context is lost and the report says why.

#include "support/black_box.h"
#include "support/large_state.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using NoRecovery = BlackBox;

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
  const Command flags = without_checkpoints(*this);
  const Outcome outcome = run_protected(outgrows_the_journal({"-5"}), flags);
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("set TMPDIR"));
  std::filesystem::create_directory(environment()["TMPDIR"]);
  EXPECT_TRUE(succeeded(run_protected(outgrows_the_journal({"0"}), flags)));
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

// With so many kernels, its binary is not saved in the background.
constexpr const char* kWithTime = R"(
    constant char built[] = __TIME__;
    kernel void a() {} kernel void b() {} kernel void c() {} kernel void d() {}
    kernel void e() {} kernel void f() {} kernel void g() {} kernel void h() {})";

PROGRAM(includes_through_a_macro) {
  write_file("value.h", "#define VALUE 1\n");
  const Workload work;
  const cl::Program program =
      cl::build(work.context,
                "#define NAME \"value.h\"\n#include NAME\nkernel void k(global uint* out) { *out = VALUE; }" +
                    arguments.at(1),
                "-I .");
  write_file("value.h", "#define VALUE 2\n");
  kill_workers();
  ASSERT_EQ(work.try_verify(), std::stoi(arguments.at(0)));
  EXPECT_TRUE(arguments[0] != "0" || work.result_of(program, "k") == 1);
}

TEST_F(NoRecovery, ForABuildWithUnknownInputsWhoseBinaryIsCostlyAndTheCureWorks) {
  REQUIRE_NO_POSE();
  REQUIRE_POCL();
  const Outcome outcome = run_protected(includes_through_a_macro({"-5", kWithTime}));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("--recover always"));
  EXPECT_TRUE(succeeded(run_protected(includes_through_a_macro({"0", kWithTime}), {"--recover", "always"})));
}

TEST_F(NoRecovery, IsNotTheFateOfAnIncludeThroughAMacro) {
  EXPECT_TRUE(succeeded(run_protected(includes_through_a_macro({"0", ""}))));
}

}  // namespace
}  // namespace bulkhead::test
