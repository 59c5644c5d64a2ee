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

TEST_F(FaultHandlerUnit, KillsWithNoProgressBetweenThemEndInALostContext) {
  int kills = 0;
  for (; !runtime->is_lost(); ++kills) kill_worker();
  EXPECT_EQ(kills, 21);
  EXPECT_THAT(last_report().outcome, HasSubstr("no progress"));
}

}  // namespace
}  // namespace bulkhead::test
