// The scheduling policy of a CPU driver's threads.

#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "support/black_box.h"
#include "support/workers.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;

// For the calling thread.
bool choose_batch_policy() {
  const sched_param no_priority{};
  return sched_setscheduler(0, SCHED_BATCH, &no_priority) == 0;
}

class DriverThreads : public BlackBox {
 protected:
  void SetUp() override {
    REQUIRE_POCL();
    REQUIRE_NO_POSE();
    if (sched_getscheduler(0) != SCHED_OTHER || !std::async(std::launch::async, choose_batch_policy).get())
      GTEST_SKIP() << "needs the default policy, and a system that has SCHED_BATCH";
    environment()["BULKHEAD_TEST_SPARE_TIME"] = path("spare");
  }
};

void use_one_core() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
}

void add_spare_time() {
  std::ofstream(std::getenv("BULKHEAD_TEST_SPARE_TIME"), std::ios::app)  // NOLINT(concurrency-mt-unsafe)
      << std::string(100, 's');
}

int worker_threads_with(int policy) {
  int count = 0;
  for (const pid_t worker : workers()) {
    std::error_code gone;
    for (const auto& task :
         std::filesystem::directory_iterator("/proc/" + std::to_string(worker) + "/task", gone)) {
      if (sched_getscheduler(std::stoi(task.path().filename())) == policy) ++count;
    }
  }
  return count;
}

// Long enough for the worker to measure the spare time three times.
void work_beside_spare_cores(Workload& work) {
  for (int round = 0; round < 3; ++round) {
    add_spare_time();
    std::this_thread::sleep_for(110ms);
    work.step();
    work.verify();
  }
}

PROGRAM(works_with_and_without_spare_cores) {
  use_one_core();
  Workload work;
  const auto has_batch_threads = [&] {
    work.step();
    work.verify();
    return worker_threads_with(SCHED_BATCH) > 0;
  };
  EXPECT_FALSE(has_batch_threads());
  EXPECT_TRUE(eventually([&] {
    add_spare_time();
    return has_batch_threads();
  }));
  EXPECT_EQ(sched_getscheduler(0), SCHED_OTHER);
  EXPECT_TRUE(eventually([&] { return !has_batch_threads(); }));
}

TEST_F(DriverThreads, WaitTheirTurnOnlyWhileCoresAreSpare) {
  EXPECT_TRUE(succeeded(run_protected(works_with_and_without_spare_cores())));
}

PROGRAM(has_chosen_the_batch_policy) {
  use_one_core();
  ASSERT_TRUE(choose_batch_policy());
  Workload work;
  work_beside_spare_cores(work);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(110ms);
    work.step();
    work.verify();
  }
  EXPECT_GT(worker_threads_with(SCHED_BATCH), 0);
  EXPECT_EQ(worker_threads_with(SCHED_OTHER), 0);
}

TEST_F(DriverThreads, KeepAPolicyThatTheUserChose) {
  EXPECT_TRUE(succeeded(run_protected(has_chosen_the_batch_policy())));
}

PROGRAM(works_on_a_gpu_beside_spare_cores) {
  use_one_core();
  Workload work;
  work_beside_spare_cores(work);
  EXPECT_EQ(worker_threads_with(SCHED_BATCH), 0);
}

TEST_F(DriverThreads, AreLeftAloneOnAGpu) {
  use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_TRUE(succeeded(run_protected(works_on_a_gpu_beside_spare_cores())));
}

}  // namespace
}  // namespace bulkhead::test
