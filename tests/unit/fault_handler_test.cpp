#include "rig.h"

namespace bulkhead::test {
namespace {

class FaultHandlerUnit : public Rig {
 protected:
  // Has all of them in flight at once.
  void launch_together(const std::vector<std::string>& kernels) {
    const auto gate = scheduler().new_user_event();
    for (const std::string& kernel : kernels) launch(kernel, {gate});
    scheduler().set_user_event(*gate, CL_COMPLETE);
  }
};

TEST_F(FaultHandlerUnit, AKillFromOutsideBlamesNobody) {
  kill_worker();
  EXPECT_EQ(last_report().kind, report::Kind::kRecovered);
  EXPECT_EQ(last_report().signal, "SIGKILL");
  EXPECT_EQ(last_report().kernel, "");
}

TEST_F(FaultHandlerUnit, TheOnlyLaunchInFlightIsBlamedWithoutRunningItUnchecked) {
  launch("crash");
  EXPECT_EQ(finish(), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(last_report().kernel, "crash");
  EXPECT_THAT(workers.latest().launches(), IsEmpty());
}

TEST_F(FaultHandlerUnit, AReplayFindsTheGuiltyAmongSeveral) {
  launch_together({"increment", "crash", "double"});
  EXPECT_EQ(finish(), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(last_report().kernel, "crash");
  EXPECT_THAT(workers.at(1).launches(), ElementsAre("increment", "crash"));
}

TEST_F(FaultHandlerUnit, AFaultThatDoesNotRepeatNamesCandidates) {
  launch_together({"crash_once", "double"});
  EXPECT_EQ(finish(), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(last_report().kernel, "");
  EXPECT_THAT(last_report().candidates, ElementsAre("crash_once", "double"));
}

TEST_F(FaultHandlerUnit, KillsOfAnIdleWorkerNeverAddUp) {
  write(7);
  for (int kill = 0; kill < 45; ++kill) kill_worker();
  ASSERT_FALSE(runtime->is_lost());
  EXPECT_EQ(read(), 7);
}

TEST_F(FaultHandlerUnit, ALaunchThatGetsEveryWorkerKilledEndsInALostContext) {
  EXPECT_EQ(status_of([this] { launch("fatal"); }) | finish(), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(workers.count(), 21U);
  EXPECT_THAT(last_report().outcome, HasSubstr("no progress"));
}

TEST_F(FaultHandlerUnit, AWorkerThatKeepsDyingInItsReplayEndsInALostContext) {
  launch("fatal_later");
  ASSERT_EQ(finish(), CL_SUCCESS);
  kill_worker();
  EXPECT_TRUE(runtime->is_lost());
  EXPECT_THAT(last_report().outcome, HasSubstr("no progress"));
}

}  // namespace
}  // namespace bulkhead::test
