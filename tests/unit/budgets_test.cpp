// The journal's arithmetic of time and memory, on a clock of the test's own.

#include <gtest/gtest.h>

#include "base/os/toggles.h"
#include "base/settings/settings.h"
#include "client/recovery/blob_memory.h"
#include "client/recovery/checkpoint_policy.h"
#include "client/recovery/log_arena.h"
#include "client/recovery/map_debt.h"
#include "client/recovery/memory_limit.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;
using recovery::CheckpointFacts;
using recovery::CheckpointWork;
using recovery::Occasion;
using recovery::Urgency;

constexpr std::size_t kGiB = std::size_t{1} << 30;
const os::Clock::time_point kStart{1h};

// How many maps of a context's only buffer it takes to be given up, with a launch after each. 0 if it never
// is.
int maps_until_given_up(recovery::MapDebt& debt, std::size_t bytes, std::size_t items) {
  for (int maps = 1; maps <= 1000; ++maps) {
    debt.add(bytes, [&] { return bytes; });
    if (debt.is_too_high()) return maps;
    debt.repay({.global = {{items, 1, 1}}});
  }
  return 0;
}

TEST(MapDebt, IsTooHighOnlyWhereKernelsDoLittleWithWhatIsMapped) {
  const auto outcome = [](std::size_t bytes, std::size_t items) {
    recovery::MapDebt debt;
    return maps_until_given_up(debt, bytes, items);
  };
  EXPECT_EQ(outcome(kGiB, 1), 5);
  EXPECT_EQ(outcome(kGiB, kGiB / 32), 0);
  EXPECT_EQ(outcome(kGiB, SIZE_MAX), 0);
  EXPECT_EQ(outcome(64 << 10, 1), 0);
}

TEST(MapDebt, StaysTooHighUntilAllIsRepaidHoweverLongTheMapsWentOn) {
  recovery::MapDebt debt;
  for (int maps = 0; maps < 1000; ++maps) debt.add(kGiB, [] { return kGiB; });
  debt.repay({.global = {{kGiB / 8, 1, 1}}});
  EXPECT_TRUE(debt.is_too_high());
  debt.repay({.global = {{kGiB / 8, 1, 1}}});
  EXPECT_EQ(maps_until_given_up(debt, kGiB, 1), 5);
}

std::optional<Occasion> occasion(const CheckpointFacts& facts) {
  return recovery::occasion_for_checkpoint(facts, {});
}

constexpr CheckpointWork kOneMillisecond{.unsaved_bytes = 5'000'000};

TEST(CheckpointPolicy, KeepsToItsShareByWhatWasMeasured) {
  recovery::CheckpointCosts costs;
  const auto interval = [&](const CheckpointWork& work) {
    return recovery::checkpoint_interval({work}, costs);
  };
  const CheckpointWork small{.unsaved_bytes = 4 << 20, .method = CheckpointWork::Method::kInBackground};
  const CheckpointWork large{.unsaved_bytes = 32 * kGiB, .method = CheckpointWork::Method::kInBackground};
  EXPECT_EQ(interval(small), 100ms);
  EXPECT_EQ(costs.note(small, {15ms, 1ms}), 4ms) << "once may be chance";
  costs.note(small, {15ms, 1ms});
  EXPECT_EQ(costs.estimate(small).pause, 15ms);
  EXPECT_LT(interval(large), 2s) << "a slow start is no rate";
  costs.note(large, {300ms, 1s});
  costs.note(large, {300ms, 1s});
  EXPECT_NEAR(std::chrono::duration<double>(interval(large)).count(), 10, 0.01);
}

TEST(CheckpointPolicy, FollowsItsSchedule) {
  EXPECT_EQ(occasion({.work = kOneMillisecond, .log_age = 190ms}), std::nullopt);
  EXPECT_EQ(occasion({.work = kOneMillisecond, .log_age = 210ms}), Occasion::kSchedule);
}

TEST(CheckpointPolicy, CountsADrainAsAPauseWhileTheProgramFillsTheCores) {
  const CheckpointWork work{.unsaved_bytes = kGiB, .method = CheckpointWork::Method::kInBackground};
  EXPECT_EQ(occasion({.work = work, .log_age = 1s}), Occasion::kSchedule);
  EXPECT_EQ(occasion({.work = work, .log_age = 1s, .are_cores_full = true}), std::nullopt);
  EXPECT_EQ(occasion({.work = work, .log_age = 2s, .are_cores_full = true}), Occasion::kSchedule);
}

TEST(CheckpointPolicy, ComesSoonerWhereResultsVaryAndLaterDuringABuild) {
  const CheckpointWork work{.unsaved_bytes = 25'000'000};
  EXPECT_EQ(occasion({.work = work, .log_age = 400ms}), std::nullopt);
  EXPECT_EQ(occasion({.work = work, .log_age = 400ms, .results_may_vary = true}), Occasion::kSchedule);
  EXPECT_EQ(occasion({.work = work, .log_age = 5s, .has_calls_pending = true}), std::nullopt);
  EXPECT_EQ(occasion({.work = work, .log_age = 6s, .has_calls_pending = true}), Occasion::kSchedule);
}

TEST(CheckpointPolicy, FollowsARareReadOnlyIfOneAfterEachCanBeAfforded) {
  const auto after_read = [](auto rest) {
    return occasion({.work = kOneMillisecond, .rest_before_read = rest});
  };
  EXPECT_EQ(after_read(1h), Occasion::kRareRead);
  EXPECT_EQ(after_read(50ms), std::nullopt);
  EXPECT_EQ(after_read(150ms), Occasion::kRareRead);
}

TEST(CheckpointPolicy, PrecedesABuildOnlyIfItWouldBeQuickInPlace) {
  const auto before_build = [](std::size_t bytes) {
    return occasion({.work = {.unsaved_bytes = bytes, .method = CheckpointWork::Method::kInBackground},
                     .is_build_next = true});
  };
  EXPECT_EQ(before_build(kGiB / 2), Occasion::kBuild);
  EXPECT_EQ(before_build(2 * kGiB), std::nullopt);
}

TEST(CheckpointPolicy, CutsALongLogWhateverItCostsButLetsItGrowWithTheState) {
  EXPECT_EQ(occasion({.work = kOneMillisecond, .is_log_too_long = true}), Occasion::kLongLog);
  EXPECT_EQ(recovery::longest_log({.unsaved_bytes = 1000}, 0, 64 * kGiB), kGiB / 8);
  EXPECT_EQ(recovery::longest_log({.unsaved_bytes = kGiB}, 0, 64 * kGiB), 8 * kGiB);
  EXPECT_EQ(recovery::longest_log({.unsaved_bytes = kGiB}, 0, 4 * kGiB), 2 * kGiB);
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

TEST(LogArena, PacksSlicesIntoAChunkThatGoesWithTheLastOfThem) {
  if (!os::is_on("log-arena")) GTEST_SKIP() << "its toggle is off";
  recovery::BlobStore store{settings::Settings()};
  recovery::LogArena arena(store);
  std::shared_ptr<state::Blob> first = arena.allocate(5000);
  std::shared_ptr<state::Blob> second = arena.allocate(3 << 20);
  EXPECT_EQ(second->data() - first->data(), 5056);
  recovery::LogArena::seal(first);
  first.reset();
  EXPECT_EQ(store.bytes_in_memory(), recovery::LogArena::kChunkBytes);
  second.reset();
  EXPECT_EQ(store.bytes_in_memory(), 0);
  EXPECT_NE(arena.allocate(5 << 20)->backing(), state::Blob::Backing::kSlice);
}

TEST(CheckpointPause, WaitsForAQuietMomentAndThenHoldsOneQueueForAsLongAsItTakes) {
  recovery::CheckpointPause pause;
  EXPECT_FALSE(pause.should_hold(Urgency::kWhenQuiet, true, kStart));
  EXPECT_TRUE(pause.should_hold(Urgency::kWhenQuiet, true, kStart + 200ms));
  EXPECT_TRUE(pause.should_hold(Urgency::kWhenQuiet, true, kStart + 1h));
}

TEST(CheckpointPause, ThatDelaysOtherQueuesIsGivenUpAndTriedAgainForLonger) {
  recovery::CheckpointPause pause;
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
