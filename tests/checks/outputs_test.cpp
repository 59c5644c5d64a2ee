// --capture, and how `explain` compares the outputs of a launch that did not fault.

#include "rig.h"

namespace bulkhead::test {
namespace {

class CapturedLaunch : public ChecksFixture {
 protected:
  // Oclgrind preloads its library into the runner.
  CapturedLaunch() { environment()["ASAN_OPTIONS"] += ":verify_asan_link_order=0"; }
};

// Only PoCL defines that macro.
constexpr const char* kVaries = R"(kernel void varies(global float4* out, global int* same, int round) {
  int g = get_global_id(0);
  out[g] = same[g] = round;
#ifdef POCL_DEVICE_ADDRESS_BITS
  if (round == 2 && g == 3) out[g].y = as_float(as_int(2.0f) + 1);
  if (round == 2 && g == 5) out[g] = (float4)(as_float(as_int(2.0f) - 7), NAN, 2, 2);
#endif
})";

PROGRAM(launches_three_times) {
  const KernelRig rig(kVaries);
  const cl::Memory out = rig.zeros(64);
  const cl::Memory same = rig.zeros();
  for (int round = 1; round <= 3; ++round) cl::launch(rig.queue, rig.kernel("varies", out, same, round), 16);
  clFinish(rig.queue);
}

TEST_F(CapturedLaunch, ExplainSaysWhichBufferDiffersWhereAndByHowManyUlps) {
  REQUIRE_POCL();
  const Outcome captured =
      run_protected(launches_three_times(), {"--capture", "varies:2", "--error-exitcode", "9"});
  EXPECT_TRUE(succeeded(captured));
  EXPECT_EQ(count_of("saved launch 2 of kernel 'varies'", captured.err), 1);
  const Report verdict = Report::parse(run(bulkhead_command({"explain", "--json"})).out);
  expect_fields(verdict, {{"verdict", "outputs-differ"},
                          {"differences/0/argument", "out"},
                          {"differences/0/device", "Oclgrind"},
                          {"differences/0/type", "float"},
                          {"differences/0/length", "64"},
                          {"differences/0/count", "3"},
                          {"differences/0/nan_count", "1"},
                          {"differences/0/first/index", "13"},
                          {"differences/0/ulps", "7"},
                          {"differences/0/furthest/index", "20"},
                          {"differences/0/furthest/value", "2"},
                          {"differences/1/argument", ""}});
  EXPECT_THAT(verdict["summary"], HasSubstr("argument 0, 'out', differs in 3 of 64 floats, by up to 7 ULPs"));
}

TEST_F(CapturedLaunch, EqualOutputsAgree) {
  REQUIRE_POCL();
  EXPECT_TRUE(succeeded(run_protected(launches_three_times(), {"--capture", "varies"})));
  EXPECT_THAT(run(bulkhead_command({"explain"})).out,
              HasSubstr("outputs-agree: in kernel 'varies', it left the same values on 2 devices"));
  EXPECT_TRUE(succeeded(run(bulkhead_command({"replay"}))));
}

TEST_F(CapturedLaunch, ALaunchThatNeverCameIsMentioned) {
  EXPECT_THAT(run_protected(launches_three_times(), {"--capture", "varies:4,vary"}).err,
              AllOf(HasSubstr("saved no launch 4 of 'varies': this process launched it 3 times"),
                    HasSubstr("nothing of 'vary': this process launched only varies")));
  EXPECT_TRUE(exited_with(2, run_protected({"true"}, {"--capture", "varies:0"})));
  EXPECT_TRUE(exited_with(2, run_protected({"true"}, {"--capture", "varies", "--no-capsules"})));
}

}  // namespace
}  // namespace bulkhead::test
