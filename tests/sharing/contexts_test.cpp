#include <iostream>

#include "shared_node.h"

namespace bulkhead::test {
namespace {

class SharedContexts : public SharedNode {
 protected:
  SharedContexts() { use_one_device(); }
};

TEST_F(SharedContexts, AHeldDeviceIsUnavailableAndSaysWhoHasIt) {
  Process plain = job({}, obeys());
  EXPECT_EQ(ask(plain, "available"), "1");
  Process holder = job({"--devices", "1", "--wait", "0"});
  holder.await("sees 0.");
  EXPECT_EQ(ask(plain, "available"), "0");
  EXPECT_EQ(ask(plain, "create"), std::to_string(CL_DEVICE_NOT_AVAILABLE));
  EXPECT_THAT(plain.err(), HasSubstr(pid_text(holder)));
  EXPECT_TRUE(succeeded(holder.wait()));
  EXPECT_TRUE(eventually([&] { return ask(plain, "available") == "1"; }));
  EXPECT_EQ(ask(plain, "create"), "0");
}

TEST_F(SharedContexts, WaitIfAsked) {
  Process holder = job({"--devices", "1"});
  holder.await("sees 0.");
  Process patient = job({"--wait", "10m"}, healthy());
  patient.await(pose().empty() ? "waiting for Test GPU" : "waiting for ");
  EXPECT_TRUE(succeeded(holder.wait()));
  EXPECT_TRUE(succeeded(patient.wait()));
}

TEST_F(SharedContexts, ShareADeviceAndKeepAJobWaiting) {
  Process first = job({}, obeys());
  Process second = job({}, obeys());
  EXPECT_EQ(ask(first, "create"), "0");
  EXPECT_EQ(ask(second, "create"), "0");
  EXPECT_EQ(devices()["devices/0/state"], "shared");
  Process exclusive = job({"--devices", "1"});
  exclusive.await("waiting for a device");

  EXPECT_FALSE(succeeded(job({}, healthy()).wait())) << "a newcomer does not pass the waiter";
  EXPECT_EQ(ask(first, "create"), "0") << "a holder does";
  EXPECT_EQ(ask(first, "release"), "0");
  EXPECT_EQ(ask(second, "step"), "0");
  EXPECT_EQ(exclusive.out(), "");
  EXPECT_EQ(ask(second, "release"), "0");
  exclusive.await("sees 0.");
}

TEST_F(SharedContexts, AnIdleWorkerLeavesEvenForAJobThatWillNotWait) {
  Process plain = job({}, obeys());
  EXPECT_EQ(ask(plain, "create"), "0");
  EXPECT_EQ(ask(plain, "release"), "0");
  EXPECT_TRUE(succeeded(job({"--devices", "1", "--wait", "0"}).wait()));
}

PROGRAM(churns_until_refused) {
  do_healthy_work();
  std::cout << "churning" << std::endl;
  cl_device_id device = cl::first_device();
  cl_int status = CL_SUCCESS;
  while (status == CL_SUCCESS)
    cl::Context(clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status)).reset();
  EXPECT_EQ(status, CL_DEVICE_NOT_AVAILABLE);
}

TEST_F(SharedContexts, ALoopOnAWarmWorkerCannotStarveAJob) {
  Process loop = job({}, churns_until_refused());
  loop.await("churning");
  Process exclusive = job({"--devices", "1"});
  exclusive.await("sees 0.");
  EXPECT_TRUE(succeeded(loop.wait()));
}

PROGRAM(forks_with_a_context) {
  Workload work;
  if (fork() == 0) {
    pause_at("forked");
    _exit(0);
  }
  _exit(0);
}

TEST_F(SharedContexts, AForkedChildHoldsNoLease) {
  Process parent = job({}, forks_with_a_context());
  ASSERT_TRUE(eventually(
      [&] { return parent.out().find("forked") != std::string::npos; }));  // It outlives the parent.
  EXPECT_TRUE(succeeded(job({"--devices", "1"}).wait()));
}

}  // namespace
}  // namespace bulkhead::test
