#include "shared_node.h"

namespace bulkhead::test {
namespace {

class ExclusiveMode : public SharedNode {
 protected:
  ExclusiveMode() {
    environment()["LD_LIBRARY_PATH"] = built("tests/nvml");
    environment()["STAND_IN_NVML"] = path("nvml");
    set_first_gpu("3");
  }

  void SetUp() override {
    SharedNode::SetUp();
    REQUIRE_NO_POSE();  // The mode is NVIDIA's.
  }

  void set_first_gpu(const std::string& mode_and_user) {
    std::filesystem::rename(write_file(path("draft"), mode_and_user), path("nvml"));
  }
};

TEST_F(ExclusiveMode, AProcessOutsideBulkheadMakesTheGpuUnavailable) {
  Process plain = job({}, obeys());
  EXPECT_EQ(ask(plain, "available"), "1");
  set_first_gpu("3 4242");
  EXPECT_EQ(ask(plain, "available"), "0");
  EXPECT_EQ(ask(plain, "create"), std::to_string(CL_DEVICE_NOT_AVAILABLE));
  EXPECT_THAT(plain.err(), HasSubstr("pid 4242"));
  EXPECT_EQ(devices()["devices/0/holders/0/pid"], "4242");
  set_first_gpu("3");
  EXPECT_EQ(ask(plain, "create"), "0");
}

TEST_F(ExclusiveMode, InTheDefaultModeAnotherUserIsNoObstacle) {
  set_first_gpu("0 4242");
  EXPECT_EQ(job({"--devices", "1", "--wait", "0"}).wait().out, "sees 0.\n");
}

TEST_F(ExclusiveMode, AJobTakesAnotherGpuOrWaits) {
  set_first_gpu("3 4242");
  EXPECT_EQ(job({"--devices", "1"}).wait().out, "sees 1.\n");
  Process both = job({"--devices", "2"});
  both.await("pid 4242");
  set_first_gpu("3");
  EXPECT_EQ(both.wait().out, "sees 01.\n");
}

TEST_F(ExclusiveMode, EveryLeaseIsExclusiveAndAProgramsContextsShareAWorker) {
  use_one_device();
  Process first = job({}, obeys());
  EXPECT_EQ(ask(first, "create"), "0");
  set_first_gpu("3 4242");  // Its own worker, under a pid from outside its container.
  EXPECT_EQ(ask(first, "available"), "1");
  EXPECT_EQ(ask(first, "create"), "0");
  EXPECT_THAT(workers(first.pid()), SizeIs(1));
  EXPECT_EQ(devices()["devices/0/state"], "exclusive");

  set_first_gpu("3");
  Process second = job({}, obeys());
  EXPECT_EQ(ask(second, "available"), "0");
  EXPECT_EQ(ask(second, "create"), std::to_string(CL_DEVICE_NOT_AVAILABLE));
  EXPECT_TRUE(exited_with(75, job({"--devices", "1", "--slots", "4", "--wait", "0"}).wait()));
}

}  // namespace
}  // namespace bulkhead::test
