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
