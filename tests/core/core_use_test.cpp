#include "base/os/core_use.h"

#include <gtest/gtest.h>

#include <chrono>

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;

TEST(CoreUse, IsFullWhileTheProgramItselfUsesNearlyAllCores) {
  std::chrono::nanoseconds now = 1h;
  std::chrono::nanoseconds used = 5s;
  os::CoreUse use(16, now, used);
  const auto is_full_after = [&](std::chrono::milliseconds time, int busy_cores, int our_cores = 0) {
    now += time;
    used += time * busy_cores;
    use.note_own(time * our_cores);
    return use.is_full(now, [&] { return used; });
  };
  EXPECT_FALSE(is_full_after(30ms, 12));
  EXPECT_FALSE(is_full_after(30ms, 16, 7)) << "or our own threads would put an end to themselves";
  EXPECT_TRUE(is_full_after(30ms, 14));
  EXPECT_TRUE(is_full_after(100ms, 1)) << "a serial stretch between parallel ones";
  EXPECT_FALSE(is_full_after(200ms, 1));
}

}  // namespace
}  // namespace bulkhead::test
