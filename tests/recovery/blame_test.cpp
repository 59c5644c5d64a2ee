// A kernel is named only on evidence.

#include <chrono>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Blame = PoclBlackBox;

struct Spinner : Workload {
  // Its work-groups take all of a CPU device's threads.
  void spin(cl_command_queue on, cl_uint rounds) const {
    const std::size_t items = 64;
    const std::size_t group = 1;
    cl::check(cl::set_arguments(kernel, rounds), "clSetKernelArg");
    cl::check(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &items, &group, 0, nullptr, nullptr),
              "launching");
  }

  cl::Kernel kernel = cl::make_kernel(cl::build(context, R"(kernel void spin(uint rounds) {
        volatile uint sum = 0;
        for (uint i = 0; i < rounds; ++i) sum += i;
      })"),
                                      "spin");
};

PROGRAM(keeps_many_queues_busy) {
  const Spinner work;
  // Each launch takes 50 to 100 ms, and all together at least 4 s.
  cl_uint rounds = 1000;
  for (int long_ones = 0; long_ones < 2;) {
    const auto start = std::chrono::steady_clock::now();
    work.spin(work.queue, rounds);
    ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
    std::chrono::steady_clock::now() - start > std::chrono::milliseconds(50) ? ++long_ones : rounds *= 2;
  }
  std::vector<cl::Queue> queues(50);
  for (cl::Queue& queue : queues) {
    queue = cl::make_queue(work.context, work.device);
    work.spin(queue, rounds);
    work.spin(queue, rounds);
  }
  for (const cl::Queue& queue : queues) EXPECT_EQ(clFinish(queue), CL_SUCCESS);
}

TEST_F(Blame, WaitingBehindOtherQueuesIsNoTimeOut) {
  EXPECT_TRUE(succeeded(run_protected(keeps_many_queues_busy(), {"--timeout", "2s"})));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(starves_a_queue) {
  const Spinner work;
  const cl::Queue other = cl::make_queue(work.context, work.device);
  const cl::Event gate = cl::make_user_event(work.context);
  cl_event first = gate;
  clEnqueueMarkerWithWaitList(work.queue, 1, &first, nullptr);
  for (int launch = 0; launch < 3; ++launch) work.spin(work.queue, 100'000);
  work.launch_endless_on(other, {.after = {gate}});
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_EQ(clFinish(other), CL_OUT_OF_RESOURCES);
}

TEST_F(Blame, ATimeOutNamesTheRunawayAndNotWhatItStarved) {
  environment()["POCL_MAX_PTHREAD_COUNT"] = "1";
  EXPECT_TRUE(succeeded(run_protected(starves_a_queue(), {"--timeout", "2s"})));
  EXPECT_TRUE(succeeded(run_protected(starves_a_queue(), {"--timeout", "1s", "--recover", "off"})));
  ASSERT_THAT(report_kinds(), ElementsAre("timeout", "timeout"));
  EXPECT_EQ(reports()[0]["kernel"], "endless");
  EXPECT_EQ(reports()[1]["kernel"], "");
  EXPECT_THAT((std::vector{reports()[1]["candidates/0"], reports()[1]["candidates/1"]}), Contains("endless"));
}

PROGRAM(has_a_busy_bystander) {
  Spinner bystander;
  const Workload idle;
  const Workload guilty;
  bystander.step();
  for (int launch = 0; launch < 20; ++launch) bystander.spin(bystander.queue, 500'000);
  EXPECT_EQ(guilty.crash(), CL_OUT_OF_RESOURCES);
  bystander.verify();
  idle.verify();
}

TEST_F(Blame, OnASharedWorkerOnlyTheGuiltyContextIsLost) {
  for (const char* failure : {"crash", "poison"}) {
    plan_failure(failure, "kernel:wild_write");
    const std::string file = std::string(failure) + ".jsonl";
    EXPECT_TRUE(succeeded(run_protected(has_a_busy_bystander(), {"--turns", "--report", file})));
    std::vector<std::string> told;
    for (const Report& report : reports(file))
      told.push_back(report["kind"] + report["kernel"] + report["candidates/0"]);
    EXPECT_THAT(told,
                AllOf(Contains("faultwild_write").Times(1), Each(AnyOf("faultwild_write", "recovered"))));
  }
}

PROGRAM(loses_a_shared_worker) {
  const std::vector<Workload> contexts(4);
  for (int round = 0; round < 3; ++round) {
    kill_workers();
    for (const Workload& work : contexts) work.verify();
  }
}

TEST_F(Blame, AllContextsOfAKilledWorkerRecover) {
  EXPECT_TRUE(succeeded(run_protected(loses_a_shared_worker(), {"--turns"})));
  EXPECT_THAT(report_kinds(), AllOf(SizeIs(12), Each("recovered")));
}

PROGRAM(takes_three_steps) {
  Workload work;
  for (int step = 0; step < 3; ++step) work.step();
  work.verify();
}

TEST_F(Blame, ACrashInsideAnEnqueueIsTheDrivers) {
  plan_failure("crash", "clEnqueueNDRangeKernel:2", "1");
  EXPECT_TRUE(succeeded(run_protected(takes_three_steps())));
  ASSERT_THAT(report_kinds(), ElementsAre("recovered"));
  EXPECT_EQ(reports()[0]["kernel"], "");
  EXPECT_THAT(reports()[0]["what"], HasSubstr("inside an OpenCL call"));
}

PROGRAM(crashes_a_kernel) { EXPECT_EQ(Workload().crash(), CL_OUT_OF_RESOURCES); }

TEST_F(Blame, UnlessTheDriverRunsKernelsThere) {
  REQUIRE_NO_POSE();
  environment()["POCL_DEVICES"] = "basic";
  EXPECT_TRUE(succeeded(run_protected(crashes_a_kernel(), {"--recover", "off"})));
  ASSERT_THAT(report_kinds(), ElementsAre("fault"));
  EXPECT_EQ(reports()[0]["kernel"], "wild_write");
}

TEST_F(Blame, AStickyErrorWithNoLaunchFollowsNoKernelFault) {
  plan_failure("poison", "clCreateBuffer:2", "1");
  const Outcome outcome = run_protected(takes_three_steps());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("no longer works"), Not(HasSubstr("kernel fault"))));
}

}  // namespace
}  // namespace bulkhead::test
