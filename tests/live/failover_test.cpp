#include "live_node.h"

namespace bulkhead::test {
namespace {

class Failover : public LiveNode {
 protected:
  std::string state_of_gpu(int ordinal) {
    const Report table = devices();
    for (const std::string row : {"devices/0/", "devices/1/", "devices/2/"}) {
      if (table[row + "id"] == id_of_gpu(ordinal)) return table[row + "state"];
    }
    return "unlisted";
  }
};

TEST_F(Failover, AProgramLeavesADeviceThatHasVanished) {
  Process program = job({"--failover"}, keeps_working({"2"}));
  program.await("ready");
  write_file(device_file("gone", 0), "");
  EXPECT_EQ(devices_at_work(program), "1");
  EXPECT_TRUE(succeeded(program.wait()));
  ASSERT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
  EXPECT_THAT(reports()[0]["what"],
              AllOf(HasSubstr(id_of_gpu(0) + " has failed"), HasSubstr(id_of_gpu(1) + " takes its place")));
  EXPECT_EQ(reports()[0]["kernel"], "");

  EXPECT_EQ(state_of_gpu(0), "failed");
  EXPECT_THAT(run(bulkhead_command({"devices"})).out, HasSubstr("the driver no longer offers it"));
  std::filesystem::remove(device_file("gone", 0));
  EXPECT_EQ(state_of_gpu(0), "free");
}

TEST_F(Failover, AJobTradesABrokenDeviceForTheNextThatWorks) {
  environment()["POCL_DEVICES"] = "pthread pthread pthread";
  Process program = job({"--failover", "--devices", "1"}, keeps_working());
  program.await("ready");
  write_file(device_file("broken", 1), "");
  write_file(device_file("broken", 0), "");
  EXPECT_EQ(devices_at_work(program), "2");
  EXPECT_EQ(status(program.pid())["jobs/0/devices/0/id"], id_of_gpu(2));
  EXPECT_EQ(state_of_gpu(0), "failed");
  EXPECT_EQ(state_of_gpu(1), "failed");
  EXPECT_EQ(state_of_gpu(2), "exclusive");
  EXPECT_TRUE(succeeded(program.wait()));

  const Outcome too_many = job({"--devices", "2"}).wait();
  EXPECT_TRUE(exited_with(75, too_many));
  EXPECT_THAT(too_many.err, HasSubstr("2 of 3 have failed"));
  job({"--devices", "1"}).await("sees 2.");
  std::filesystem::remove(device_file("broken", 1));
  job({"--devices", "1"}).await("sees 1.");
}

TEST_F(Failover, AJobQueuesForTheSpare) {
  Process program = job({"--failover", "--devices", "1"}, keeps_working());
  program.await("ready");
  Process other = job({"--devices", "1"});
  other.await("sees 1.");
  write_file(device_file("gone", 0), "");
  program.await("waiting for a device to fail over to");
  EXPECT_TRUE(succeeded(other.wait()));
  EXPECT_EQ(devices_at_work(program), "1");
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(Failover, ADeviceThatPassesTheProbeButKeepsFailingIsLeftToo) {
  Process program = job({"--failover"}, keeps_working());
  program.await("ready");
  write_file(device_file("flaky", 0), "");
  signal_workers(SIGKILL, program.pid());
  EXPECT_EQ(devices_at_work(program), "1");
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_THAT(program.err(), HasSubstr("keeps failing"));
}

TEST_F(Failover, AKernelsOwnFaultMovesNothing) {
  EXPECT_TRUE(succeeded(run_protected(faults_and_recreates({"1"}), {"--failover"})));
  EXPECT_EQ(reports().at(0)["kernel"], "wild_write");
  EXPECT_FALSE(std::filesystem::exists(device_file("used", 1)));
}

PROGRAM(loses_its_context) {
  Workload work;
  work.step();
  work.verify();
  pause_at("ready");
  work.try_step();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
}

TEST_F(Failover, NeverGoesToAnotherModelAndBlamesNoKernel) {
  environment()["POCL_DEVICES"] = "pthread basic";
  Process program = job({"--failover"}, loses_its_context());
  program.await("ready");
  write_file(device_file("broken", 0), "");
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_THAT(reports().at(0)["outcome"], HasSubstr("no other of its model"));
  EXPECT_EQ(reports().at(0)["kernel"], "");
}

// The driver now lists the other device first, which another job may hold.
TEST_F(Failover, WithoutTheFlagNoOtherDeviceIsUsed) {
  Process program = job({}, loses_its_context());
  program.await("ready");
  write_file(device_file("gone", 0), "");
  ASSERT_TRUE(all_end(signal_workers(SIGKILL, program.pid())));
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_FALSE(std::filesystem::exists(device_file("used", 1)));
}

TEST_F(Failover, AJobWhoseDeviceVanishedWhileItWasSuspendedResumesOnAnother) {
  Process program = job({"--devices", "1"}, keeps_working());
  program.await("ready");
  ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
  write_file(device_file("gone", 0), "");
  ASSERT_TRUE(succeeded(tell("resume", program.pid())));
  EXPECT_EQ(devices_at_work(program), "1");
  EXPECT_TRUE(succeeded(program.wait()));
}

}  // namespace
}  // namespace bulkhead::test
