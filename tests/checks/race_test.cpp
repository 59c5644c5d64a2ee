// --check=race.

#include "rig.h"

namespace bulkhead::test {
namespace {

using RaceCheck = ChecksFixture;

const std::vector<KernelCase>& race_cases() {
  static const std::vector<KernelCase> cases{
      {"no_barrier", "local int t[4]; t[l] = g; out[g] = t[(l + 1) % 4];", "of 't' in local memory"},
      {"next_round",
       "local int t[4]; for (int r = 0; r < 3; r++) { t[l] = r + g; barrier(CLK_LOCAL_MEM_FENCE); out[g] += "
       "t[0]; }",
       "with no barrier between"},
      {"wrong_fence", "out[g] = g; barrier(CLK_LOCAL_MEM_FENCE); in[g] = out[g ^ 1];",
       "of 'out' in global memory"},
      {"across_groups", "if (l == 0) out[0] = g;", "from another work-group"},
      {"in_a_middle_group", "if (g / 4 == 9) out[36] = g;", "writes index 36 of 'out'"},
      {"counts_plainly", "out[0]++;", "index 0 of 'out'"},
      {"after_a_long_loop",
       "int sum = g; for (int i = 0; i < 70000; i++) sum += in[i % 64]; out[g / 2] = sum;", "of 'out'"},
      {"reads_a_counter", "atomic_inc(out); in[g] = out[0];", "reads index 0 of 'out'"},
      {"resets_a_counter", "if (g == 40) out[0] = 0; barrier(CLK_GLOBAL_MEM_FENCE); atomic_inc(out);",
       "from another work-group"},
      {"counts_then_reads",
       "local int n; if (l == 0) n = 0; barrier(CLK_LOCAL_MEM_FENCE); atomic_inc(&n); "
       "barrier(CLK_LOCAL_MEM_FENCE); out[g] = n;"},
      {"reduces",
       "local int t[4]; t[l] = g; for (int s = 2; s > 0; s /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (l < s) "
       "t[l] += t[l + s]; } if (l == 0) out[g] = t[0];"},
      {"counts_atomically", "atomic_inc(out);"},
      {"sets_a_flag", "out[0] = 1;"},
      {"shares_reads", "out[g] = in[0];"},
      {"neighbouring_bytes", "((global char*)out)[g] = g;"},
      {"swaps_in_a_loop", "int old; do { old = out[0]; } while (atomic_cmpxchg(out, old, old + 2) != old);"}};
  return cases;
}

PROGRAM(runs_race_cases) {
  const KernelRig rig(source_of(race_cases(), "global int* out, global int* in"));
  for (const KernelCase& one : race_cases()) {
    const cl::Memory out = rig.zeros(64);
    const cl::Memory in = rig.zeros(64);
    for (int round = 0; round < 2; ++round) rig.run(rig.kernel(one.name, out, in), 64);
  }
}

TEST_F(RaceCheck, NamesEachRaceOnceAndNoCorrectKernel) {
  EXPECT_TRUE(succeeded(run_protected(runs_race_cases(), {"--check=race", "--no-capsules"})));
  expect_reports(race_cases(), {"race"});
  expect_fields(report_on("next_round"), {{"defect", "race"},
                                          {"line", "2"},
                                          {"other/line", "2"},
                                          {"access", "read"},
                                          {"other/access", "write"},
                                          {"argument", "t"},
                                          {"memory", "local"},
                                          {"index", "0"}});
  EXPECT_THAT(report_on("wrong_fence")["hint"], HasSubstr("CLK_GLOBAL_MEM_FENCE"));
}

PROGRAM(shifts_in_place) {
  const KernelRig rig(
      "kernel void shift(global int* to, global int* from) { to[get_global_id(0)] = from[get_global_id(0) ^ "
      "1]; }");
  const cl::Memory data = rig.zeros();
  rig.run(rig.kernel("shift", data, data));
}

TEST_F(RaceCheck, SeesThroughArgumentsThatAlias) {
  EXPECT_TRUE(succeeded(run_protected(shifts_in_place(), {"--check=race"})));
  ASSERT_THAT(report_kinds(), ElementsAre("race"));
  expect_fields(reports()[0], {{"argument", "from"}, {"other/argument", "to"}});
  EXPECT_THAT(reports()[0]["capsule"], Not(IsEmpty()));
}

}  // namespace
}  // namespace bulkhead::test
