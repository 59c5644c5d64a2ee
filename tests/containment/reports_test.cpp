// What the user is told about a fault.

#include <iostream>
#include <set>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Reports = BlackBox;

PROGRAM(prints_its_device) {
  std::cout << cl::info<std::string>(clGetDeviceInfo, cl::first_device(), CL_DEVICE_NAME);
}

TEST_F(Reports, OneFaultGivesOneReportWithTheDeviceTheCauseAndTheKernel) {
  const std::string device = run(prints_its_device()).out;
  ASSERT_THAT(device, Not(IsEmpty()));
  const Outcome outcome = run_protected(faults_and_recreates());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of("bulkhead: ", outcome.err), 1U) << outcome;
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(device), HasSubstr("wild_write")));
  ASSERT_THAT(report_kinds(), ElementsAre("fault"));
  EXPECT_EQ(reports()[0]["device"], device);
  EXPECT_EQ(reports()[0]["kernel"], "wild_write");
  if (!on_pocl() || !pose().empty()) return;
  EXPECT_THAT(outcome.err, HasSubstr("SIGSEGV"));
  EXPECT_EQ(reports()[0]["signal"], "SIGSEGV");
}

TEST_F(Reports, ADriversCodeIsPutInWords) {
  REQUIRE_POCL();
  plan_failure("poison", "kernel:wild_write");
  const Outcome outcome = run_protected(faults_and_recreates());
  EXPECT_TRUE(succeeded(outcome));
  ASSERT_THAT(report_kinds(), ElementsAre("fault"));
  EXPECT_THAT(reports()[0]["code"], AnyOf("-5", "-36"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(reports()[0]["code"]), HasSubstr("kernel fault")));
}

PROGRAM(faults_with_others_in_flight) {
  Workload work;
  const cl::Event gate = cl::make_user_event(work.context);
  work.step({.after = {gate}});
  work.launch_wild_write();
  work.step();
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_NE(clFinish(work.queue), CL_SUCCESS);
}

TEST_F(Reports, WithNoJournalTheGuiltyKernelIsAtLeastACandidate) {
  const Outcome outcome = run_protected(faults_with_others_in_flight(), {"--recover", "off"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("wild_write"));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_THAT(reports()[0]["kernel"], AnyOf("", "wild_write"));
}

TEST_F(Reports, ManyProcessesAppendToOneFile) {
  REQUIRE_POCL();
  write_file(path("shared.jsonl"), "{\"kind\":\"earlier\"}\n");
  Command shell{"sh", "-c", R"(for i in 1 2 3 4; do "$@" & done; wait)", "sh"};
  EXPECT_TRUE(
      succeeded(run_protected(joined(shell, faults_and_recreates({"2"})), {"--report", "shared.jsonl"})));
  const std::vector<Report> lines = reports("shared.jsonl");
  ASSERT_THAT(lines, SizeIs(9));
  EXPECT_EQ(lines[0]["kind"], "earlier");
  std::set<std::string> processes;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    EXPECT_EQ(lines[i]["kernel"], "wild_write");
    processes.insert(lines[i]["pid"]);
  }
  EXPECT_THAT(processes, SizeIs(4));
}

TEST_F(Reports, TheErrorExitCodeIsForRunsThatHadOne) {
  EXPECT_TRUE(exited_with(42, run_protected(faults_and_recreates(), {"--error-exitcode", "42"})));
  EXPECT_TRUE(succeeded(run_protected(healthy(), {"--error-exitcode", "42"})));
}

PROGRAM(exits_as_soon_as_a_wait_fails) {
  const Workload work;
  _exit(work.crash() == CL_SUCCESS ? 0 : 3);
}

TEST_F(Reports, TheReportIsOutBeforeTheProgramSeesTheError) {
  EXPECT_TRUE(exited_with(3, run_protected(exits_as_soon_as_a_wait_fails())));
  EXPECT_THAT(report_kinds(), ElementsAre("fault"));
}

TEST_F(Reports, AHealthyRunIsSilent) {
  const Outcome outcome = run_protected(healthy());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.out + outcome.err, "");
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(Reports, ANestedRunReportsOnceToEach) {
  const Command inner = under_bulkhead(faults_and_recreates(), {"--report", "inner.jsonl"});
  const Outcome outcome = run_protected(inner, {"--report", "outer.jsonl"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of("bulkhead: ", outcome.err), 1U) << outcome;
  EXPECT_THAT(reports("inner.jsonl"), SizeIs(1));
  EXPECT_THAT(reports("outer.jsonl"), SizeIs(1));
}

TEST_F(Reports, TheVariablesAloneProtectAProgram) {
  Command shell{"sh", "-c", R"sh(set -a; eval "$("$0" env)"; exec "$@")sh", built("bin/bulkhead")};
  EXPECT_TRUE(succeeded(run(joined(shell, faults_and_recreates()))));
  EXPECT_THAT(report_kinds(), ElementsAre("fault"));
}

}  // namespace
}  // namespace bulkhead::test
