// The journal's arithmetic of time and memory, on a clock of the test's own.

#include <gtest/gtest.h>

#include "client/model/runtime/checkpoint_pause.h"
#include "client/recovery/blob_memory.h"
#include "client/recovery/checkpoint_schedule.h"
#include "client/recovery/memory_limit.h"
#include "client/recovery/rare_reads.h"
#include "client/recovery/time_budget.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;
using recovery::CheckpointWork;
using Urgency = model::RecoveryPolicy::Urgency;

constexpr std::size_t kGiB = std::size_t{1} << 30;
const os::Clock::time_point kStart{1h};

TEST(TimeBudget, EarnsItsShareUpToACap) {
  recovery::TimeBudget budget(0.04, kStart);
  budget.charge(70ms);
  budget.earn(kStart + 900ms);
  EXPECT_TRUE(budget.is_overdrawn());
  budget.earn(kStart + 1100ms);
  EXPECT_FALSE(budget.is_overdrawn());
  budget.earn(kStart + 1h);
  EXPECT_TRUE(budget.can_afford(1min)) << "or a large state would never be saved";
  budget.charge(1001ms);
  EXPECT_TRUE(budget.is_overdrawn());
}

TEST(TimeBudget, GainsOfStagedTransfersPayOnlyForOthersOfThem) {
  recovery::TimeBudget budget(0.04, kStart);
  budget.charge_staged_transfer(1000, -100ms);
  budget.charge_staged_transfer(1000, 120ms);
  EXPECT_FALSE(budget.is_overdrawn());
  budget.charge_staged_transfer(1000, -500ms);
  budget.charge_transfer(1000, 11ms);
  EXPECT_TRUE(budget.is_overdrawn());
}

TEST(TimeBudget, StaysOverdrawnWhileMissedTransfersWouldCostTooMuch) {
  recovery::TimeBudget budget(0.04, kStart);
  budget.charge_transfer(1000, 40ms);
  for (int second = 1; second <= 10; ++second) {
    budget.earn(kStart + second * 1s);
    budget.charge_missed_transfer(5000);
    EXPECT_TRUE(budget.is_overdrawn());
  }
  budget.earn(kStart + 11s);
  EXPECT_FALSE(budget.is_overdrawn());
}

TEST(CheckpointSchedule, KeepsToItsShareByWhatWasMeasured) {
  recovery::CheckpointSchedule schedule(0.03);
  const CheckpointWork small{.unsaved_bytes = 4 << 20, .method = CheckpointWork::Method::kInBackground};
  const CheckpointWork large{.unsaved_bytes = 32 * kGiB, .method = CheckpointWork::Method::kInBackground};
  EXPECT_EQ(schedule.interval(small), 100ms);
  EXPECT_EQ(schedule.note(small, {15ms, 1ms}), 4ms) << "once may be chance";
  schedule.note(small, {15ms, 1ms});
  EXPECT_EQ(schedule.estimate(small).pause, 15ms);
  EXPECT_LT(schedule.interval(large), 2s) << "a slow start is no rate";
  schedule.note(large, {300ms, 1s});
  schedule.note(large, {300ms, 1s});
  EXPECT_NEAR(std::chrono::duration<double>(schedule.interval(large)).count(), 10, 0.01);
}

TEST(RareReads, CallForACheckpointOnlyIfOneAfterEachCanBeAfforded) {
  recovery::RareReads reads(0.01, kStart);
  const auto calls_after = [&](state::Id memory, auto time) {
    reads.note_cut();
    reads.note_read(memory, kStart + time);
    return reads.take_news() && reads.call_for_checkpoint(1ms, kStart + time);
  };
  EXPECT_TRUE(calls_after(state::Id{1}, 0ms));
  EXPECT_FALSE(calls_after(state::Id{1}, 50ms));
  EXPECT_TRUE(calls_after(state::Id{1}, 200ms));
  reads.charge(1s);
  EXPECT_FALSE(calls_after(state::Id{2}, 300ms));
}

TEST(MemoryLimit, LeavesTheJobAThirdAndLooksOftenWhenLittleIsLeft) {
  using recovery::MemoryLimit;
  EXPECT_EQ(MemoryLimit::from(30 * kGiB, 0).bytes, MemoryLimit::from(20 * kGiB, 10 * kGiB).bytes);
  EXPECT_LE(MemoryLimit::from(30 * kGiB, 0).bytes, 20 * kGiB);
  EXPECT_GT(MemoryLimit::from(30 * kGiB, 0).bytes, 19 * kGiB);
  EXPECT_EQ(MemoryLimit::from(kGiB / 16, 0).bytes, 0);
  EXPECT_FALSE(MemoryLimit::from(3 * kGiB, 8 * kGiB).is_critical);
  EXPECT_TRUE(MemoryLimit::from(kGiB, 8 * kGiB).is_critical);
  EXPECT_EQ(MemoryLimit::from(kGiB / 8, 0).valid_for, 2ms);
  EXPECT_EQ(MemoryLimit::from(30 * kGiB, 0).valid_for, 250ms);
}

TEST(BlobMemory, RecyclesABlockForASimilarSize) {
  recovery::BlobMemory& memory = recovery::BlobMemory::instance();
  const char* const first = memory.take(1'000'000, SIZE_MAX).get();
  const std::shared_ptr<char> other = memory.take(100'000, SIZE_MAX);
  EXPECT_EQ(memory.take(1'010'000, SIZE_MAX).get(), first);
  EXPECT_EQ(memory.take(std::size_t{1} << 50, SIZE_MAX), nullptr);
}

TEST(CheckpointPause, WaitsForAQuietMomentAndThenHoldsOneQueueForAsLongAsItTakes) {
  model::CheckpointPause pause;
  EXPECT_FALSE(pause.should_hold(Urgency::kWhenQuiet, true, kStart));
  EXPECT_TRUE(pause.should_hold(Urgency::kWhenQuiet, true, kStart + 200ms));
  EXPECT_TRUE(pause.should_hold(Urgency::kWhenQuiet, true, kStart + 1h));
}

TEST(CheckpointPause, ThatDelaysOtherQueuesIsGivenUpAndTriedAgainForLonger) {
  model::CheckpointPause pause;
  const auto holds_at = [&](auto time) {
    return pause.should_hold(Urgency::kWhenQuiet, false, kStart + time);
  };
  EXPECT_FALSE(holds_at(0ms));
  EXPECT_TRUE(holds_at(200ms));
  EXPECT_FALSE(holds_at(260ms));
  EXPECT_FALSE(holds_at(2s));
  EXPECT_TRUE(holds_at(3s));
  EXPECT_TRUE(holds_at(3060ms));
  EXPECT_FALSE(holds_at(3110ms));
}

}  // namespace
}  // namespace bulkhead::test
