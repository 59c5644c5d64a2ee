// What makes a job in CI fail: --fail-on, --suppress, kinds of leak, and crashes during clean-up.

#include <filesystem>

#include "rig.h"

namespace bulkhead::test {
namespace {

using FailOn = ChecksFixture;

constexpr const char* kTwoBugs =
    R"(kernel void root(global float* x) { x[get_global_id(0)] = sqrt(x[get_global_id(0)] - 1); }
kernel void overrun(global int* x) { x[get_global_id(0) + 1] = 1; })";

PROGRAM(has_two_bugs) {
  const KernelRig rig(kTwoBugs);
  const cl::Memory data = rig.zeros();
  for (const char* name : {"root", "overrun"}) rig.run(rig.kernel(name, data));
}

TEST_F(FailOn, ChoosesTheKindsThatCount) {
  const auto run_with = [&](const Command& flags) {
    return run_protected(has_two_bugs(), joined({"--check=nan", "--no-capsules"}, flags));
  };
  EXPECT_TRUE(exited_with(0, run_with({"--fail-on", "race,hazard", "--error-exitcode", "9"})));
  EXPECT_THAT(report_kinds(), ElementsAre("nan", "bad-access"));
  EXPECT_TRUE(exited_with(9, run_with({"--fail-on", "race, NaN", "--error-exitcode", "9"})));
  EXPECT_TRUE(exited_with(1, run_with({"--fail-on", "bad-access"})));
  const Outcome refused = run_with({"--fail-on", "rase"});
  EXPECT_TRUE(exited_with(2, refused));
  EXPECT_THAT(refused.err, AllOf(HasSubstr("rase"), HasSubstr("uninitialized")));
}

TEST_F(FailOn, TurnsOnTheCheckThatFindsEachKind) {
  const std::map<std::string, std::string> turned_on{{"fault,misuse", "|"},
                                                     {"all", "|"},
                                                     {"overflow", "1|"},
                                                     {"bad-access", "bounds|"},
                                                     {"hazard,uninitialized", "sync,init|"},
                                                     {"race,nan,leak", "race,nan|1"},
                                                     {"held", "|1"}};
  for (const auto& [kinds, expected] : turned_on)
    EXPECT_EQ(
        run_protected({"sh", "-c", R"(printf %s "$BULKHEAD_CHECK|$BULKHEAD_LEAKS")"}, {"--fail-on", kinds})
            .out,
        expected);
  EXPECT_TRUE(exited_with(1, run_protected(has_two_bugs(), {"--fail-on", "nan", "--no-capsules"})));
  EXPECT_THAT(report_kinds(), ElementsAre("nan", "bad-access"));
}

TEST_F(FailOn, KeepsTheChecksThatWereOn) {
  EXPECT_TRUE(succeeded(
      run_protected(has_two_bugs(), {"--fail-on", "hazard", "--check-kernels", "overrun", "--no-capsules"})));
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access"));
}

TEST_F(FailOn, AnOverflowStillCountsWhenAnotherKindTurnsOnBounds) {
  EXPECT_TRUE(exited_with(
      1, run_protected(has_two_bugs(), {"--check", "--fail-on", "overflow,race", "--no-capsules"})));
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access"));
}

TEST_F(FailOn, SuppressSilencesByKindKernelAndSite) {
  const std::map<std::string, std::string> left{
      {"nan", "bad-access"},
      {read_file(built("tests/fixtures/ffea9c5/suppressions.txt")), "bad-access"},
      {"\xEF\xBB\xBF# Known.\r\n\r\n  Kernel: over*  # Upstream's.\r\n", "nan"},
      {"nan kernel=overrun", "nan bad-access"},
      {"nan kernel=root line=99\nnan kernel=other kernel=root\nkernel=root other.cl\nkernel=root, "
       "other.cl:1\n"
       "nan root other\nkernel=root race",
       "nan bad-access"},
      {"kernel=other, root line: 1\nfile=kernel.cl bad-access", ""},
      {"bad-access: kernel.cl:2\nkind = nan, kernel = \"root\"", ""},
      {"site=fail_on_test.cpp", ""}};
  for (const auto& [rules, expected] : left) {
    std::filesystem::remove(path("reports.jsonl"));
    write_file(path("rules"), rules);
    const Outcome outcome = run_protected(
        has_two_bugs(), {"--check=nan", "--no-capsules", "--suppress", "rules", "--error-exitcode", "9"});
    std::string kinds;
    for (const std::string& kind : report_kinds()) kinds += (kinds.empty() ? "" : " ") + kind;
    EXPECT_EQ(kinds, expected) << rules;
    EXPECT_TRUE(exited_with(expected.empty() ? 0 : 9, outcome)) << rules;
  }
}

TEST_F(FailOn, ABadFileOfRulesIsRefusedBeforeTheProgramRuns) {
  write_file(path("rules"), "nan\nrase kernel=k\n");
  write_file(path("keys"), "nan kernal=k");
  write_file(path("lines"), "nan line=k.cl");
  for (const auto& [file, cause] :
       std::map<std::string, std::string>{{"rules", "rules:2: 'rase' is no kind of report"},
                                          {"keys", "keys:1: 'kernal' is no key; did you mean kernel?"},
                                          {"lines", "'k.cl' is no line number"},
                                          {"absent", "No such file"},
                                          {".", "is a folder"}}) {
    const Outcome outcome = run_protected({"echo", "ran"}, {"--suppress", file});
    EXPECT_TRUE(exited_with(2, outcome));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_THAT(outcome.out, IsEmpty());
  }
}

PROGRAM(keeps_a_context) {
  static volatile cl_context kept = cl::make_context().leak();
  if (!arguments.empty()) cl::make_buffer(kept, 64).leak();
}

TEST_F(FailOn, TellsLostObjectsFromThoseThatAreStillHeld) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer keeps copies of freed memory";
  EXPECT_TRUE(exited_with(0, run_protected(keeps_a_context(), {"--leaks", "--fail-on", "leak"})));
  EXPECT_TRUE(exited_with(1, run_protected(keeps_a_context({"and loses a buffer"}), {"--fail-on", "leak"})));
  expect_fields(reports().at(1), {{"leaks/0/type", "buffer"},
                                  {"leaks/0/state", "lost"},
                                  {"leaks/1/type", "context"},
                                  {"leaks/1/state", "held"}});
  EXPECT_TRUE(exited_with(9, run_protected(keeps_a_context(), {"--leaks", "--error-exitcode", "9"})));
}

PROGRAM(releases_everything) {
  const KernelRig rig(kTwoBugs);
  rig.run(rig.kernel("root", rig.zeros()));
}

TEST_F(FailOn, AWorkerThatCrashesAsItCleansUpIsReported) {
  REQUIRE_POCL();
  plan_failure("crash", "clReleaseCommandQueue");
  const Outcome outcome = run_protected(releases_everything(), {"--error-exitcode", "9"});
  EXPECT_TRUE(exited_with(9, outcome));
  EXPECT_THAT(outcome.err, HasSubstr("crashed with SIGSEGV"));
}

PROGRAM(overruns_two_buffers) {
  const KernelRig rig(
      "kernel void spill(global int* a, global int* b, global int* c) { a[get_global_id(0)] = 1; "
      "c[get_global_id(0)] = 1; }");
  const std::vector<cl::Memory> buffers = [&] {
    std::vector<cl::Memory> made(3);
    for (cl::Memory& buffer : made) buffer = rig.zeros();
    return made;
  }();
  rig.run(rig.kernel("spill", buffers[0], buffers[1], buffers[2]), 20);
}

TEST_F(FailOn, OneLaunchGivesOneCapsule) {
  EXPECT_TRUE(succeeded(run_protected(overruns_two_buffers(), {"--check"})));
  ASSERT_THAT(report_kinds(), ElementsAre("overflow", "overflow"));
  EXPECT_EQ(reports()[0]["argument"] + reports()[1]["argument"], "ac");
  EXPECT_THAT(reports()[0]["capsule"], AllOf(Not(IsEmpty()), reports()[1]["capsule"]));
}

}  // namespace
}  // namespace bulkhead::test
