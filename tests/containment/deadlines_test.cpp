// --timeout and --build-timeout.

#include <thread>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

constexpr std::chrono::seconds kLimit{2};

class Deadlines : public BlackBox {
 protected:
  Outcome run_with_limit(const Command& command, const std::string& flag = "--timeout") {
    // PoCL compiles a kernel at its first launch, which must not be what runs out of time.
    Sandbox().run(healthy());
    return run_protected(command, {flag, std::to_string(kLimit.count()) + 's'});
  }
};

PROGRAM(runs_for_ever) {
  Workload work;
  work.step();
  work.verify();
  const pid_t worker = on_pocl() ? worker_that_ran("mix_in") : 0;
  Workload bystander;
  const auto start = std::chrono::steady_clock::now();
  cl::Event endless;
  ASSERT_EQ(work.launch_endless({.done = &endless}), CL_SUCCESS);
  EXPECT_EQ(clFinish(work.queue), CL_OUT_OF_RESOURCES);
  EXPECT_GE(std::chrono::steady_clock::now() - start, kLimit);
  EXPECT_LT(cl::status_of(endless), 0);
  EXPECT_TRUE(all_end({worker}));
  bystander.step();
  bystander.verify();
  do_healthy_work();
}

TEST_F(Deadlines, AnEndlessKernelIsStoppedAndNamed) {
  EXPECT_TRUE(succeeded(run_with_limit(runs_for_ever())));
  ASSERT_THAT(report_kinds(), ElementsAre("timeout"));
  EXPECT_EQ(reports()[0]["kernel"], "endless");
}

PROGRAM(polls_an_endless_kernel) {
  Workload work;
  cl::Event endless;
  ASSERT_EQ(work.launch_endless({.done = &endless}), CL_SUCCESS);
  clFlush(work.queue);
  EXPECT_TRUE(eventually([&] { return cl::status_of(endless) < 0; }));
}

TEST_F(Deadlines, TheLimitHoldsWhileNobodyWaits) {
  EXPECT_TRUE(succeeded(run_protected(polls_an_endless_kernel(), {"--timeout", "500ms"})));
  EXPECT_THAT(report_kinds(), ElementsAre("timeout"));
}

PROGRAM(expects_its_second_step_to_fail) {
  Workload work;
  work.step();
  work.verify();
  work.try_step();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
}

TEST_F(Deadlines, ADriverThatHangsInAnEnqueueIsStopped) {
  REQUIRE_POCL();
  plan_failure("hang", "clEnqueueNDRangeKernel:2");
  EXPECT_TRUE(succeeded(run_with_limit(expects_its_second_step_to_fail())));
  EXPECT_THAT(report_kinds(), ElementsAre("timeout"));
}

PROGRAM(dawdles_over_a_user_event) {
  Workload work;
  const cl::Event gate = cl::make_user_event(work.context);
  work.step({.after = {gate}});
  work.step();
  const std::jthread opener([&] {
    std::this_thread::sleep_for(kLimit * 1.3);
    clSetUserEventStatus(gate, CL_COMPLETE);
  });
  work.verify();
}

TEST_F(Deadlines, AWaitOnAUserEventIsReportedButNothingFails) {
  EXPECT_TRUE(succeeded(run_with_limit(dawdles_over_a_user_event())));
  for (const Report& report : reports()) EXPECT_THAT(report["outcome"], HasSubstr("the wait goes on"));
}

PROGRAM(keeps_its_queue_busy) {
  Workload work;
  const auto end = std::chrono::steady_clock::now() + kLimit * 1.3;
  cl::Event previous;
  work.step({.done = &previous});
  while (std::chrono::steady_clock::now() < end) {
    cl::Event latest;
    work.step({.done = &latest});
    ASSERT_EQ(cl::wait_for(previous), CL_SUCCESS);
    previous = std::move(latest);
  }
  work.verify();
}

TEST_F(Deadlines, TheLimitIsForOneCommandNotForAQueueThatNeverDrains) {
  EXPECT_TRUE(succeeded(run_with_limit(keeps_its_queue_busy())));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(builds_for_ever) {
  const cl::Context context = cl::make_context();
  EXPECT_NE(clBuildProgram(cl::make_program(context, "kernel void k() {}"), 0, nullptr, "", nullptr, nullptr),
            CL_SUCCESS);
}

TEST_F(Deadlines, AnEndlessBuildIsStopped) {
  REQUIRE_POCL();
  plan_failure("hang", "clBuildProgram");
  EXPECT_TRUE(succeeded(run_protected(builds_for_ever(), {"--build-timeout", "300ms"})));
  EXPECT_THAT(report_kinds(), ElementsAre("timeout"));
}

TEST_F(Deadlines, TheLimitOnCommandsDoesNotBoundABuild) {
  REQUIRE_POCL();
  plan_failure("hang", "clBuildProgram");
  EXPECT_TRUE(
      run(under_bulkhead(builds_for_ever(), {"--timeout", "300ms"}), std::chrono::seconds(2)).timed_out);
  EXPECT_THAT(reports(), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::test
