// Programs that are stuck: `bulkhead cancel`, and waits behind a user event.

#include <iostream>
#include <thread>

#include "live_node.h"

namespace bulkhead::test {
namespace {

using Stuck = LiveNode;

PROGRAM(waits_for_an_endless_kernel) {
  const Workload work;
  work.verify();
  cl::check(work.launch_endless(), "launching");
  std::cout << "ready" << std::endl;
  EXPECT_EQ(clFinish(work.queue), CL_OUT_OF_RESOURCES);
  if (!arguments.empty()) work.verify();
  pause_at("stopped");
}

TEST_F(Stuck, AKernelIsCancelledAsByATimeOut) {
  for (const bool skips : {false, true}) {
    Process program = skips ? job({"--on-fault", "skip"}, waits_for_an_endless_kernel({"and goes on"}))
                            : job({}, waits_for_an_endless_kernel());
    program.await("ready");
    EXPECT_EQ(tell("cancel", program.pid()).out, "cancelled endless\n");
    program.await("stopped");
    const Outcome again = tell("cancel", program.pid());
    EXPECT_TRUE(exited_with(1, again));
    EXPECT_THAT(again.err, HasSubstr("has no kernel in flight"));
    EXPECT_TRUE(succeeded(program.wait()));
    const Report report = reports().back();
    EXPECT_EQ(report["kind"] + ' ' + report["kernel"], "timeout endless");
    EXPECT_THAT(report["outcome"], HasSubstr(skips ? "the launch was skipped" : "the context is lost"));
  }
}

PROGRAM(is_stuck_behind_a_gate) {
  const Workload work;
  const cl::Queue queue = cl::make_queue(work.context, cl::first_device(),
                                         arguments.empty() ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const cl::Event gate = cl::make_user_event(work.context);
  cl_event wait = gate;
  clEnqueueMarkerWithWaitList(queue, 1, &wait, nullptr);
  clEnqueueMarkerWithWaitList(queue, 0, nullptr, nullptr);
  const std::jthread opener([&] {
    pause_at("ready");
    clSetUserEventStatus(gate, CL_COMPLETE);
  });
  EXPECT_EQ(clFinish(queue), CL_SUCCESS);
}

TEST_F(Stuck, AWaitBehindAUserEventIsShownAsThat) {
  Process program = job({}, is_stuck_behind_a_gate());
  program.await("ready");
  EXPECT_TRUE(
      eventually([&] { return !status(program.pid())["programs/0/contexts/0/stuck_seconds"].empty(); }));
  EXPECT_THAT(tell("status", program.pid()).out, HasSubstr("behind a user event that is not set"));
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(Stuck, AWaitBehindAUserEventIsReportedAtTheTimeOutAndGoesOn) {
  for (const Command& arguments : {Command(), Command{"out of order"}}) {
    Process program = job({"--timeout", "300ms"}, is_stuck_behind_a_gate(arguments));
    program.await("a wait has been stuck for 300ms behind a user event that is not set, made at ");
    EXPECT_TRUE(succeeded(program.wait()));
  }
  EXPECT_THAT(report_kinds(), ElementsAre("timeout", "timeout"));
}

}  // namespace
}  // namespace bulkhead::test
