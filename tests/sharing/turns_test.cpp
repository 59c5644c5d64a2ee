#include "shared_node.h"

namespace bulkhead::test {
namespace {

class Turns : public SharedNode {
 protected:
  Turns() {
    use_one_device();
    environment()["TEST_DRIVER_LOCK_FILE"] = path("driver.lock");
    environment()["BULKHEAD_TURNS"] = "1";
  }
};

TEST_F(Turns, ProgramsThatStartTogetherAllFinish) {
  Process first = job({}, healthy());
  Process second = job({}, healthy());
  Process third = job({}, healthy());
  for (Process* const process : {&first, &second, &third}) EXPECT_TRUE(succeeded(process->wait()));
}

TEST_F(Turns, AProgramWithTwoContextsDoesNotWaitOnItself) {
  Process program = job({}, obeys());
  EXPECT_EQ(ask(program, "create"), "0");
  EXPECT_EQ(ask(program, "create"), "0");
  EXPECT_EQ(ask(program, "release"), "0");
  EXPECT_EQ(ask(program, "create"), "0");
}

TEST_F(Turns, AreHeldOnlyWhileAContextLives) {
  Process program = job({}, obeys());
  EXPECT_EQ(ask(program, "available"), "1");
  EXPECT_TRUE(succeeded(job({"--wait", "0"}, healthy()).wait()));
  EXPECT_EQ(ask(program, "create"), "0");
  EXPECT_EQ(ask(program, "release"), "0");
  EXPECT_TRUE(succeeded(job({"--wait", "0"}, healthy()).wait()));
}

TEST_F(Turns, AnIdleContextStepsAsideAndComesBackWhole) {
  Process first = job({}, obeys());
  Process second = job({}, obeys());
  EXPECT_EQ(ask(first, "create"), "0");
  EXPECT_EQ(ask(second, "create"), "0");
  EXPECT_EQ(ask(first, "step"), "0");
  EXPECT_EQ(ask(second, "step"), "0");
}

TEST_F(Turns, AWaiterLearnsWhyTheHolderStaysAndOutlastsItsProbeDeadline) {
  Process holder = job({}, obeys());
  EXPECT_EQ(ask(holder, "create"), "0");
  EXPECT_EQ(ask(holder, "pin"), "0");
  Process waiter = job({"--probe-timeout", "5s"}, healthy());
  waiter.await("cannot be parked (it uses shared virtual memory)");
  EXPECT_THAT(waiter.err(),
              AllOf(HasSubstr("waiting for a turn on libtest-driver"), HasSubstr(pid_text(holder))));

  const Report table = devices();
  EXPECT_EQ(table["devices/0/id"], id_of_gpu(0)) << "from the last inventory";
  EXPECT_EQ(table["devices/0/state"], "exclusive");
  EXPECT_EQ(table["devices/0/queue/0/pid"], std::to_string(waiter.pid()));

  EXPECT_FALSE(eventually([&] { return !waiter.running(); }, std::chrono::milliseconds(5500)));
  EXPECT_TRUE(succeeded(holder.wait()));
  EXPECT_TRUE(succeeded(waiter.wait()));
}

TEST_F(Turns, AProbeThatHangsSaysWhoHasTheDriversLockFile) {
  Process outsider = start(healthy_until_told());
  outsider.await("ready");
  const Command flags{"--probe-timeout", "200ms", "--driver-lock", path("driver.lock")};
  EXPECT_THAT(job(flags, healthy()).wait().err, HasSubstr("driver.lock is held by " + pid_text(outsider)));
  kill(outsider.pid(), SIGKILL);
  outsider.wait();
  EXPECT_THAT(job(flags, healthy()).wait().err, HasSubstr("driver.lock exists and no live process holds it"));
}

TEST_F(Turns, ACrashBlocksNeitherItsOwnJobNorTheNext) {
  EXPECT_TRUE(succeeded(job({"--probe-timeout", "20s"}, faults_and_recreates()).wait()));
  ASSERT_THAT(report_kinds(), ElementsAre("fault"));
  EXPECT_NE(reports()[0]["line"], "") << reports()[0];
  EXPECT_TRUE(succeeded(job({"--probe-timeout", "20s"}, healthy()).wait()));
}

TEST_F(Turns, TheNextJobRemovesTheLockOfOneThatWasKilledWhole) {
  Process killed = job({}, healthy_until_told());
  killed.await("ready");
  kill(killed.pid(), SIGSTOP);
  std::vector<pid_t> all = descendants(killed.pid());
  all.push_back(killed.pid());
  for (const pid_t pid : all) kill(pid, SIGKILL);
  ASSERT_TRUE(all_end(all));
  ASSERT_TRUE(std::filesystem::exists(path("driver.lock")));
  EXPECT_TRUE(succeeded(job({"--probe-timeout", "20s"}, healthy()).wait()));
}

TEST_F(Turns, ALockThatIsNoLongerTheDeadWorkersStays) {
  Process killed = job({}, healthy_until_told());
  killed.await("ready");
  kill(killed.pid(), SIGSTOP);
  ASSERT_TRUE(all_end(signal_workers(SIGKILL, killed.pid())));
  kill(killed.pid(), SIGKILL);
  write_file(path("driver.lock"), "another's");
  EXPECT_FALSE(
      succeeded(job({"--probe-timeout", "200ms", "--driver-lock", path("driver.lock")}, healthy()).wait()));
  EXPECT_EQ(read_file(path("driver.lock")), "another's");
}

}  // namespace
}  // namespace bulkhead::test
