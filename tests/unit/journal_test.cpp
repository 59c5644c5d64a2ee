#include "rig.h"

namespace bulkhead::test {
namespace {

using JournalUnit = Rig;

TEST_F(JournalUnit, ReplayRepeatsWritesAndLaunchesInOrder) {
  write(3);
  launch("increment");
  launch("double");
  ASSERT_EQ(finish(), CL_SUCCESS);
  kill_worker();
  EXPECT_EQ(read(), 8);
}

TEST_F(JournalUnit, ARefusedOrFailedCommandIsNotReplayed) {
  status_of([&] { launch("refused"); });
  launch("fail");
  finish();
  kill_worker();
  EXPECT_EQ(last_report().kind, report::Kind::kRecovered);
  EXPECT_THAT(workers.latest().launches(), IsEmpty());
}

TEST_F(JournalUnit, AParkedContextNeedsNoReplay) {
  write(3);
  launch("double");
  ASSERT_EQ(finish(), CL_SUCCESS);
  ASSERT_TRUE(runtime->lifecycle().park());
  EXPECT_TRUE(runtime->binding().is<model::Binding::Parked>());
  EXPECT_EQ(read(), 6);
  kill_worker();
  EXPECT_EQ(read(), 6);
  EXPECT_THAT(workers.latest().launches(), IsEmpty());
}

TEST_F(JournalUnit, AReplayThatContradictsAReadLosesTheContext) {
  buffer = new_buffer(2);  // The read leaves a byte that the launch may have written too.
  launch("generation");
  read();
  kill_worker();
  EXPECT_TRUE(runtime->is_lost());
  EXPECT_THAT(last_report().outcome, HasSubstr("other data"));
}

TEST_F(JournalUnit, ATiedContextIsNotReplayed) {
  runtime->binding().tie_to_worker("it has a pipe");
  kill_worker();
  EXPECT_THAT(last_report().outcome, HasSubstr("it has a pipe"));
  EXPECT_EQ(workers.count(), 1);
}

}  // namespace
}  // namespace bulkhead::test
