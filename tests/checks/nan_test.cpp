// --check=nan.

#include <limits>

#include "rig.h"

namespace bulkhead::test {
namespace {

using NanCheck = ChecksFixture;

// `in` holds 1, but for -0.5 at index 5 and 0 at index 9. `nans` holds NaNs.
const std::vector<KernelCase>& nan_cases() {
  static const std::vector<KernelCase> cases{
      {"root", "out[g] = sqrt(in[g]);",
       "work-item 5 writes a NaN, from sqrt(-0.5) at kernel.cl:1, to index 5 of 'out'"},
      {"quotient", "float x = in[g] / in[g]; out[g] = 2 * x;", "work-item 9 writes a NaN, from 0 / 0"},
      {"infinities", "float x = 1 / in[g]; out[g] = x - x;", "work-item 9 writes a NaN"},
      {"in_a_vector", "if (g < 4) vstore4(log(vload4(g, in)), g, out);",
       "work-item 1 writes a NaN, from log(...)"},
      {"accumulates", "out[g] += acos(3 * in[g] - 2);", "writes a NaN"},
      {"divides_by_zero", "out[g] = 12 / (int)ceil(fabs(in[g]));",
       "work-item 9 divides the integer 12 by zero"},
      {"does_not_fit", "out[g] = (uchar)(200 - 200 * in[g]);",
       "work-item 5 converts 300 to uchar, which cannot hold it"},
      {"saturates", "out[g] = convert_uchar_sat(200 - 200 * in[g]);"},
      {"passes_on", "out[g] = nans[g] * 2;"},
      {"through_local",
       "local float t[4]; t[l] = l == 0 ? nans[g] : 0; barrier(CLK_LOCAL_MEM_FENCE); out[g] = t[0];"},
      {"marks_missing", "out[g] = in[g] < 0 ? NAN : in[g];"},
      {"discards", "float x = sqrt(in[g]); out[g] = isnan(x) ? 0 : x;"},
      {"infinite", "out[g] = 1 / in[g];"}};
  return cases;
}

PROGRAM(runs_nan_cases) {
  const KernelRig rig(source_of(nan_cases(), "global float* out, global float* in, global float* nans"));
  std::vector<float> values(16, 1);
  values[5] = -0.5;
  values[9] = 0;
  const cl::Memory in = rig.buffer_of(values);
  const cl::Memory nans = rig.buffer_of(std::vector(16, std::numeric_limits<float>::quiet_NaN()));
  for (const KernelCase& one : nan_cases()) {
    const cl::Memory out = rig.zeros();
    rig.run(rig.kernel(one.name, out, in, nans));
  }
}

TEST_F(NanCheck, NamesTheLineThatMadeANanAndNoneThatPassesOneOn) {
  EXPECT_TRUE(succeeded(run_protected(runs_nan_cases(), {"--check=nan", "--no-capsules"})));
  expect_reports(nan_cases(), {"nan"});
  expect_fields(report_on("root"), {{"line", "1"},
                                    {"argument", "out"},
                                    {"index", "5"},
                                    {"work_item/0", "5"},
                                    {"origin", "sqrt(-0.5) at kernel.cl:1"}});
}

PROGRAM(guards_against_nan) {
  const KernelRig rig(
      "kernel void guard(global float* x) { float y = log(x[get_global_id(0)] - 1); x[get_global_id(0)] = "
      "isnan(y) ? 0 : y; }",
      "-cl-fast-relaxed-math");
  rig.run(rig.kernel("guard", rig.zeros()));
}

TEST_F(NanCheck, NamesATestThatFastMathsRemoves) {
  EXPECT_TRUE(succeeded(run_protected(guards_against_nan(), {"--check=nan", "--no-capsules"})));
  ASSERT_THAT(report_kinds(), ElementsAre("nan"));
  EXPECT_EQ(reports()[0]["defect"], "nan-test");
  EXPECT_THAT(reports()[0]["what"], AllOf(HasSubstr("from log(-1)"), HasSubstr("-cl-fast-relaxed-math")));
}

}  // namespace
}  // namespace bulkhead::test
