// Finding the launch at fault, and what --on-fault then does with it.

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using GuiltyLaunch = BlackBox;

PROGRAM(hides_one_bad_launch_among_hundreds) {
  cl_device_id device = cl::first_device();
  const cl::Context shared = cl::make_context(device);
  const cl::Event gate = cl::make_user_event(shared);
  std::vector<Workload> queues;
  for (int queue = 0; queue < 3; ++queue) {
    clRetainContext(shared);
    queues.emplace_back(device, cl::Context(shared.get())).step({.after = {gate}});
  }
  for (int launch = 0; launch < 300; ++launch) {
    if (launch == 172) queues[1].launch_wild_write();
    queues[launch % 3].step();
  }
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_EQ(clFinish(queues[1].queue), CL_OUT_OF_RESOURCES);
}

TEST_F(GuiltyLaunch, IsFoundAmongHundredsOnSeveralQueues) {
  EXPECT_TRUE(succeeded(run_protected(hides_one_bad_launch_among_hundreds())));
  if (on_pocl()) {
    plan_failure("poison", "kernel:wild_write");
    environment()["TEST_DRIVER_GPU"] = "1";
    EXPECT_TRUE(succeeded(run_protected(hides_one_bad_launch_among_hundreds())));
  }
  ASSERT_THAT(reports(), SizeIs(on_pocl() ? 2 : 1));
  for (const Report& report : reports()) EXPECT_EQ(report["kernel"], "wild_write") << report;
}

PROGRAM(carries_on) {
  Workload work;
  for (int round = 0; round < 2; ++round) {
    work.step();
    const std::vector<cl_uint> before_the_launch = work.expected;
    const cl::Event gate = cl::make_user_event(work.context);
    cl::Event guilty;
    cl::Event later;
    const cl::Links links{.after = {gate}, .done = &guilty};
    ASSERT_EQ(arguments.at(0) == "crash" ? work.launch_wild_write(links) : work.launch_endless(links),
              CL_SUCCESS);
    work.step({.done = &later});
    clSetUserEventStatus(gate, CL_COMPLETE);
    EXPECT_EQ(clFinish(work.queue), CL_OUT_OF_RESOURCES);
    EXPECT_LT(cl::status_of(guilty), 0);
    EXPECT_LT(cl::status_of(later), 0);

    work.expected = before_the_launch;
    work.verify();
  }
  kill_workers();  // The skipped launches must be gone from the journal too.
  work.step();
  work.verify();
}

PROGRAM(lacks_an_edge_guard) {
  const std::size_t columns = std::stoul(arguments.at(0));
  constexpr std::size_t kRows = 20;
  Workload work;
  const cl::Program program = cl::build(work.context,
                                        "kernel void mark(global int* out, int columns) {\n "
                                        "out[get_global_id(1) * columns + get_global_id(0)] = -1; }");
  const cl::Kernel kernel = cl::make_kernel(program, "mark");
  for (int round = 0; round < 3; ++round) {
    work.step();
    const cl::Memory picture = cl::make_buffer(work.context, columns * kRows * sizeof(cl_int));
    cl::set_arguments(kernel, picture, static_cast<cl_int>(columns));
    const std::array<std::size_t, 2> global{(columns + 15) / 16 * 16, 32};
    const std::array<std::size_t, 2> local{16, 16};
    clEnqueueNDRangeKernel(work.queue, kernel, 2, nullptr, global.data(), local.data(), 0, nullptr, nullptr);
    EXPECT_EQ(clFinish(work.queue), arguments.at(1) == "skipped" ? CL_OUT_OF_RESOURCES : CL_SUCCESS);
    work.verify();
  }
}

// The smaller overrun stays in the guard zone, and so harms nothing.
TEST_F(GuiltyLaunch, SkipSurvivesAMissingGuardAndNamesIt) {
  for (const Command& arguments : {Command{"50", "kept"}, Command{"200", "skipped"}})
    EXPECT_TRUE(
        succeeded(run_protected(lacks_an_edge_guard(arguments), {"--on-fault", "skip", "--no-capsules"})));
  EXPECT_THAT(reports(), SizeIs(1 + 3));
  for (const Report& report : reports()) {
    EXPECT_EQ(report["kernel"] + ':' + report["line"], "mark:2") << report;
    EXPECT_THAT(report["hint"], HasSubstr("get_global_id(0) < columns && get_global_id(1) < 20"));
  }
}

TEST_F(GuiltyLaunch, SkipFailsItAndWhatFollowsThenGoesOn) {
  EXPECT_TRUE(succeeded(run_protected(carries_on({"crash"}), {"--on-fault", "skip"})));
  EXPECT_THAT(report_kinds(), ElementsAre("fault", "fault", "recovered"));
}

TEST_F(GuiltyLaunch, SkipUndoesWhatALaunchWroteBeforeItRanOutOfTime) {
  Sandbox().run(healthy());  // So that PoCL's compiling is not what runs out of time.
  EXPECT_TRUE(succeeded(run_protected(carries_on({"hang"}), {"--on-fault", "skip", "--timeout", "2s"})));
  EXPECT_THAT(report_kinds(), ElementsAre("timeout", "timeout", "recovered"));
}

PROGRAM(polls_but_does_not_wait) {
  Workload work;
  cl::Event guilty;
  work.launch_wild_write({.done = &guilty});
  clFlush(work.queue);
  ASSERT_TRUE(eventually([&] { return cl::status_of(guilty) < 0; }));
  const std::vector<cl_uint> before_the_launch = work.expected;
  work.try_step();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES) << "no wait has told the program yet";
  work.expected = before_the_launch;
  work.verify();
}

TEST_F(GuiltyLaunch, SkipFailsEveryCommandUntilAWaitHasReturnedTheError) {
  EXPECT_TRUE(succeeded(run_protected(polls_but_does_not_wait(), {"--on-fault", "skip"})));
}

TEST_F(GuiltyLaunch, RetryAcceptsACleanReplay) {
  REQUIRE_POCL();
  for (const char* failure : {"crash", "poison"}) {
    plan_failure(failure, "kernel:mix_in", "1");
    EXPECT_TRUE(succeeded(run_protected(healthy(), {"--on-fault", "retry"}))) << failure;
  }
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
}

TEST_F(GuiltyLaunch, RetryStillLosesTheContextToARepeatableFault) {
  EXPECT_TRUE(succeeded(run_protected(faults_and_recreates(), {"--on-fault", "retry"})));
  EXPECT_THAT(report_kinds(), ElementsAre("fault"));
}

PROGRAM(has_a_launch_time_out) {
  Workload work;
  work.try_step();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
}

TEST_F(GuiltyLaunch, OneThatRanOutOfTimeIsNeverRunAgain) {
  REQUIRE_POCL();
  plan_failure("hang", "kernel:mix_in", "1");
  environment()["TEST_DRIVER_LOG"] = path("calls");
  EXPECT_TRUE(succeeded(run_protected(has_a_launch_time_out(), {"--on-fault", "retry", "--timeout", "1s"})));
  EXPECT_EQ(count_of("clEnqueueNDRangeKernel", read_file(path("calls"))), 2U)
      << "the second asks the compiler about its macros, to name the arguments";
}

}  // namespace
}  // namespace bulkhead::test
