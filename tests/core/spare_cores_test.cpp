#include "base/os/spare_cores.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <chrono>
#include <ctime>

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;

TEST(SpareCores, ExistWhileOthersLeaveAQuarter) {
  std::chrono::nanoseconds now = 1h;
  std::chrono::nanoseconds spare = 5s;
  os::SpareCores cores(4, now, spare);
  const auto exist_after = [&](std::chrono::milliseconds time, int spare_percent_of_a_core) {
    now += time;
    spare += time * spare_percent_of_a_core / 100;
    return cores.exist(now, [&] { return spare; });
  };
  EXPECT_FALSE(exist_after(10ms, 400)) << "too soon to tell";
  EXPECT_FALSE(exist_after(100ms, 50));
  EXPECT_TRUE(exist_after(100ms, 100));
  EXPECT_FALSE(exist_after(100ms, 90));
  EXPECT_FALSE(exist_after(900ms, 400)) << "the pause after a shortage";
  EXPECT_TRUE(exist_after(100ms, 400));
}

TEST(SpareCores, OnlyTheProcesssOwnCoresCount) {
  cpu_set_t cores{};
  CPU_SET(1, &cores);
  CPU_SET(10, &cores);
  EXPECT_EQ(os::idle_time_in("cpu  1 7 7 9000 9000 7 7 7 0 0\n"
                             "cpu0 7 7 7 5000 5000 7 7 7 0 0\n"
                             "cpu1 7 7 7 100 20 7 7 7 0 0\n"
                             "cpu10 7 7 7 300 4 7 7 7 0 0\n"
                             "intr 1 7 7 7 7 7\n",
                             cores),
            4240ms);
}

TEST(SpareCores, TheProcesssOwnTimeIsSpare) {
  const std::chrono::nanoseconds before = os::spare_time();
  for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 10;) {
  }
  EXPECT_GE(os::spare_time() - before, 50ms);  // Linux's count of idle time can step back a little.
}

}  // namespace
}  // namespace bulkhead::test
