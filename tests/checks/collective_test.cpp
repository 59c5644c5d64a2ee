// Barriers and asynchronous copies under --check=race.

#include "rig.h"

namespace bulkhead::test {
namespace {

class CollectiveCheck : public ChecksFixture {
 protected:
  Outcome expect_cases(const Command& program, const std::vector<KernelCase>& cases) {
    const Outcome outcome = run_protected(program, {"--check=all", "--no-capsules"});
    EXPECT_TRUE(succeeded(outcome));
    expect_reports(cases, {"race"});
    return outcome;
  }
};

void run_collective_cases(const std::vector<KernelCase>& cases) {
  const KernelRig rig("#define SYNC barrier(CLK_LOCAL_MEM_FENCE)\nvoid meet() { SYNC; }\n" +
                      source_of(cases, "global int* out, global int* in"));
  for (const KernelCase& one : cases) rig.run(rig.kernel(one.name, rig.zeros(), rig.zeros()));
}

const std::vector<KernelCase>& barrier_cases() {
  static const std::vector<KernelCase> cases{
      {"returns_early", "if (g >= 14) return; SYNC; out[g] = 1;", "reaches a barrier that work-item 1"},
      {"two_barriers", "if (l < 2) { out[g] = 1; SYNC; } else { SYNC; out[g] = 2; }", "reaches a barrier"},
      {"uneven_loop",
       "local int t[4]; t[l] = 0; for (int i = 0; i <= l; i++) { SYNC; t[l]++; } out[g] = t[0];",
       "reaches a barrier"},
      {"in_a_callee", "if (g != 5) meet(); out[g] = 1;", "that work-item 5, in the same group, does not"},
      {"two_fences", "barrier(l == 0 ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE); out[g] = 1;",
       "calls barrier with other arguments"},
      {"whole_group_returns", "if (g >= 12) return; SYNC; out[g] = 1;"},
      {"same_count_from_memory",
       "for (int i = 0; i < in[g] + 2; i++) { meet(); if (in[g] == i) continue; SYNC; }"},
      {"jumps", "if (in[g] != 0) goto end; SYNC; end: out[g] = 1;"}};
  return cases;
}

PROGRAM(runs_barrier_cases) { run_collective_cases(barrier_cases()); }

TEST_F(CollectiveCheck, ADivergentBarrierGetsOneReportAndNoFault) {
  EXPECT_THAT(
      expect_cases(runs_barrier_cases(), barrier_cases()).err,
      HasSubstr("1 in part and 0 not at all. 'jumps': no check covers divergence at the barriers around "
                "kernel.cl:10"));
  expect_fields(report_on("in_a_callee"),
                {{"defect", "barrier-divergence"}, {"line", "2"}, {"other/work_item/0", "5"}});
}

#define COPY_IN "local int t[4]; event_t e = async_work_group_copy(t, in + g - l, 4, 0); "

const std::vector<KernelCase>& copy_cases() {
  static const std::vector<KernelCase> cases{
      {"never_waits", COPY_IN, "ends without waiting for this asynchronous copy"},
      {"reads_too_soon", COPY_IN "out[g] = t[l]; wait_group_events(1, &e);", "with no wait between"},
      {"writes_its_source", COPY_IN "in[g] = g; wait_group_events(1, &e);", "of 'in' in global memory"},
      {"few_copy",
       "local int t[4]; if (l == 0) { event_t e = async_work_group_copy(t, in, 4, 0); wait_group_events(1, "
       "&e); }",
       "reaches a call of async_work_group_copy"},
      {"sources_differ",
       "local int t[4]; event_t e = async_work_group_copy(t, in + l, 4, 0); wait_group_events(1, &e);",
       "calls async_work_group_copy with other arguments"},
      {"copies_out_too_soon",
       "local int t[4]; t[l] = g; event_t e = async_work_group_copy(out + g - l, t, 4, 0); "
       "wait_group_events(1, &e);",
       "an asynchronous copy reads index"},
      {"chains",
       COPY_IN "local int u[2]; e = async_work_group_strided_copy(u, in, 2, 3, e); wait_group_events(1, &e); "
               "out[g] = t[3 - l] + u[l / 2];"}};
  return cases;
}

PROGRAM(runs_copy_cases) { run_collective_cases(copy_cases()); }

TEST_F(CollectiveCheck, NamesEachMisuseOfAnAsynchronousCopy) {
  EXPECT_THAT(expect_cases(runs_copy_cases(), copy_cases()).err, HasSubstr("checked 7 kernels in full"));
  expect_fields(report_on("never_waits"), {{"defect", "async-copy"}, {"line", "3"}});
}

}  // namespace
}  // namespace bulkhead::test
