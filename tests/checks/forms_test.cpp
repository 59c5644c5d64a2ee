// Which launches get which build of a kernel.

#include "rig.h"

namespace bulkhead::test {
namespace {

class CheckedForms : public ChecksFixture {
 protected:
  Outcome run_traced(const Command& program, const std::string& check) {
    return run_protected(program, {"--check=" + check, "--no-capsules", "--trace", "trace.json"});
  }
  bool has_built_checks() const {
    return read_file(path("trace.json")).find("build with checks") != std::string::npos;
  }
};

// Each argument is a value of `n`. The buffer has 16 elements.
PROGRAM(fills_up_to) {
  const KernelRig rig(
      "kernel void fill(global int* x, int n) { for (int i = get_global_id(0); i < n; i += 16) x[i] = i; }");
  const cl::Memory buffer = rig.zeros();
  for (const std::string& n : arguments) rig.run(rig.kernel("fill", buffer, std::stoi(n)));
}

TEST_F(CheckedForms, ALaunchThatIsProvedSafeNeedsNoBuild) {
  EXPECT_EQ(run_traced(fills_up_to({"16", "3"}), "bounds").err, "bulkhead: checked 1 kernel in full\n");
  EXPECT_FALSE(has_built_checks());
}

TEST_F(CheckedForms, AProofDoesNotCarryOverToOtherArguments) {
  EXPECT_TRUE(succeeded(run_traced(fills_up_to({"14", "15", "16", "17"}), "bounds")));
  EXPECT_TRUE(has_built_checks());
  ASSERT_THAT(report_kinds(), ElementsAre("bad-access"));
  EXPECT_EQ(reports()[0]["index"], "16");
}

TEST_F(CheckedForms, ABuildAtALaunchHasTheBuildsTimeLimit) {
  plan_failure("hang", "clBuildProgram:3");  // After the check of guard zones and the program itself.
  run_protected(fills_up_to({"17"}),
                {"--check=bounds", "--no-capsules", "--timeout", "1s", "--build-timeout", "4s"});
  ASSERT_THAT(reports(), Not(IsEmpty()));
  EXPECT_THAT(reports()[0]["what"], AllOf(HasSubstr("build"), HasSubstr("4s")));
}

// Launches 65 to 68 get the fast form alone, and each has another bug.
PROGRAM(goes_wrong_late) {
  const KernelRig rig(R"(kernel void late(global float* x, global float* fresh, int round) {
    int g = get_global_id(0);
    if (round == 40) x[0] = g;
    if (round == 65) x[g + 1] = 1;
    if (round == 66) x[g] = fresh[g] + 1;
    if (round == 67) x[g] = sqrt(-1.f - g);
    if (round == 68 && g != 0) barrier(CLK_LOCAL_MEM_FENCE);
  })");
  const cl::Memory x = rig.zeros();
  const cl::Memory fresh = cl::make_buffer(rig.context, 64);
  for (int round = 1; round <= 68; ++round) rig.run(rig.kernel("late", x, fresh, round));
}

TEST_F(CheckedForms, LaterLaunchesAreStillChecked) {
  EXPECT_TRUE(succeeded(run_traced(goes_wrong_late(), "all")));
  std::vector<std::string> found;
  for (const Report& report : reports()) found.push_back(report["defect"] + ' ' + report["line"]);
  EXPECT_THAT(found,
              ElementsAre("race 3", "out-of-bounds 4", "uninitialized 5", "nan 6", "barrier-divergence 7"));
}

// Fills a large buffer but for one byte, often enough for its shadow to be scanned, and then reads that byte.
PROGRAM(leaves_one_byte) {
  const KernelRig rig(R"(kernel void k(global char* x, int size, int gap, int reads) {
    if (reads && get_global_id(0) == 0) x[0] = x[gap] + 1;
    for (int i = get_global_id(0); i < size && !reads; i += 16) if (i != gap) x[i] = 1;
  })");
  constexpr int kSize = (1 << 20) + 7;
  const cl::Memory x = cl::make_buffer(rig.context, kSize);
  for (const int reads : {0, 0, 0, 0, 1})
    rig.run(rig.kernel("k", x, kSize, std::stoi(arguments.at(0)), reads));
}

TEST_F(CheckedForms, AShadowStaysWhileAnyByteIsUnwritten) {
  for (const std::string gap : {"777777", "1048582"}) {
    EXPECT_TRUE(succeeded(run_traced(leaves_one_byte({gap}), "init")));
    ASSERT_THAT(reports(), Not(IsEmpty()));
    expect_fields(reports().back(), {{"kind", "uninitialized"}, {"index", gap}});
  }
}

// Launches 65 and 66 are proved safe and have no shadow, so they get the lean form. Launch 67 is not.
PROGRAM(goes_wrong_when_lean) {
  const KernelRig rig(
      "kernel void k(global float* x, int at, float y) { x[get_global_id(0) + at] = sqrt(y); }");
  const cl::Memory x = rig.zeros();
  for (int round = 1; round <= 67; ++round)
    rig.run(rig.kernel("k", x, round == 67 ? 1 : 0, round == 66 ? -1.F : 1.F));
}

TEST_F(CheckedForms, AProvedLaunchKeepsItsOtherChecks) {
  EXPECT_TRUE(succeeded(run_traced(goes_wrong_when_lean(), "all")));
  EXPECT_THAT(report_kinds(), ElementsAre("nan", "bad-access"));
}

PROGRAM(sums_in_a_warp) {
  const KernelRig rig(R"(kernel void sum(global uint* out) {
    local volatile uint t[48];
    int l = get_local_id(0);
    t[l] = l;
    if (l < 16) t[32 + l] = 0;
    for (int step = 16; step > 0; step /= 2) {
      if (l % 3 == 0) out[get_global_id(0)] = step;
      t[l] += t[l + step];
    }
    out[get_global_id(0)] = t[0];
  })");
  std::vector<cl_uint> sums(1 << 14);
  const cl::Memory out = rig.buffer_of(sums);
  rig.run(rig.kernel("sum", out), sums.size(), 32);
  cl::read(rig.queue, out, sums);
  EXPECT_THAT(sums, ::testing::Each(31 * 32 / 2));
}

TEST_F(CheckedForms, CodeThatCountsOnWarpsIsReportedAndStillWorks) {
  if (run(sums_in_a_warp()).exit_code != 0) GTEST_SKIP() << "this device runs no 32 work-items in step";
  EXPECT_TRUE(succeeded(run_traced(sums_in_a_warp(), "all")));
  EXPECT_THAT(report_kinds(), AllOf(Not(IsEmpty()), ::testing::Each("race")));
}

PROGRAM(has_a_long_kernel) {
  std::string reads;
  for (int read = 0; read < 241; ++read) reads += "sum += x[at];";
  const KernelRig rig("kernel void k(global int* x, global int* out, int at) { int sum = 0; " + reads +
                      " out[get_global_id(0)] = sum; }");
  const cl::Memory x = rig.zeros();
  const cl::Memory unwritten = cl::make_buffer(rig.context, 64);
  const cl::Memory out = cl::make_buffer(rig.context, 64);
  for (int round = 1; round <= 65; ++round) rig.run(rig.kernel("k", round == 65 ? unwritten : x, out, 3));
}

TEST_F(CheckedForms, OneBuildServesAllLaunchesOfALongKernel) {
  EXPECT_TRUE(succeeded(run_traced(has_a_long_kernel(), "all")));
  EXPECT_THAT(report_kinds(), AllOf(Not(IsEmpty()), ::testing::Each("uninitialized")));
  const std::string trace = read_file(path("trace.json"));
  EXPECT_EQ(trace.find("build with checks"), trace.rfind("build with checks"));
}

PROGRAM(has_a_pragma) {
  const KernelRig rig(R"(kernel void k(global float* x) {
    #pragma OPENCL FP_CONTRACT OFF
    x[get_global_id(0) + 1] = get_global_id(0) * 2.f + 1;
  })");
  rig.run(rig.kernel("k", rig.zeros()));
}

TEST_F(CheckedForms, APragmaMayBeginAFunction) {
  EXPECT_THAT(run_traced(has_a_pragma(), "all").err, HasSubstr("checked 1 kernel in full"));
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access"));
}

}  // namespace
}  // namespace bulkhead::test
