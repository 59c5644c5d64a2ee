#include "rig.h"

namespace bulkhead::test {
namespace {

using SchedulerUnit = Rig;
using model::CommandState;

TEST_F(SchedulerUnit, AnInOrderQueueRunsInOrder) {
  write(3);
  launch("increment");
  const auto last = launch("double");
  EXPECT_EQ(read(), 8);
  EXPECT_EQ(last->state(), CommandState::kFinished);
  EXPECT_EQ(last->status(), CL_COMPLETE);
}

TEST_F(SchedulerUnit, WhatWaitsForAUserEventStaysInTheClient) {
  const auto gate = scheduler().new_user_event();
  const auto first = launch("increment", {gate});
  const auto second = launch("double");
  EXPECT_EQ(first->state(), CommandState::kHeld);
  EXPECT_EQ(second->state(), CommandState::kHeld);
  EXPECT_THAT(workers.latest().launches(), IsEmpty());

  scheduler().set_user_event(*gate, CL_COMPLETE);
  EXPECT_EQ(finish(), CL_SUCCESS);
  EXPECT_THAT(workers.latest().launches(), ElementsAre("increment", "double"));
}

TEST_F(SchedulerUnit, AFailedUserEventAbortsAllThatDependsOnIt) {
  const auto gate = scheduler().new_user_event();
  const auto first = launch("increment", {gate});
  const auto second = launch("double");
  scheduler().set_user_event(*gate, -1);
  EXPECT_EQ(first->status(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_EQ(second->status(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_THAT(workers.latest().launches(), IsEmpty());
}

TEST_F(SchedulerUnit, AnOutOfOrderQueuePassesAHeldCommandButNotABarrier) {
  queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const auto gate = scheduler().new_user_event();
  launch("increment", {gate});
  scheduler().wait_for({launch("double").get()});
  scheduler().enqueue(*queue, {.type = CL_COMMAND_BARRIER});
  EXPECT_EQ(launch("generation")->state(), CommandState::kHeld);

  scheduler().set_user_event(*gate, CL_COMPLETE);
  EXPECT_EQ(finish(), CL_SUCCESS);
  EXPECT_THAT(workers.latest().launches(), ElementsAre("double", "increment", "generation"));
}

TEST_F(SchedulerUnit, ARefusalIsTheCallsOwnErrorAndTheQueueGoesOn) {
  EXPECT_EQ(status_of([&] { launch("refused"); }), CL_INVALID_WORK_GROUP_SIZE);
  launch("increment");
  EXPECT_EQ(read(), 1);
}

TEST_F(SchedulerUnit, ALateFailureIsReturnedByOneWait) {
  const auto failed = launch("fail");
  EXPECT_EQ(finish(), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(failed->status(), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(finish(), CL_SUCCESS);
}

TEST_F(SchedulerUnit, AHeldCommandOutlivesItsWorker) {
  const auto gate = scheduler().new_user_event();
  launch("increment", {gate});
  kill_worker();
  scheduler().set_user_event(*gate, CL_COMPLETE);
  EXPECT_EQ(read(), 1);
}

}  // namespace
}  // namespace bulkhead::test
