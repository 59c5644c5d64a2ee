#pragma once

#include <chrono>
#include <cstddef>
#include <ratio>

#include "base/os/clock.h"

// Every number that decides when a context gets a checkpoint.
namespace bulkhead::recovery::tuning {

using namespace std::chrono_literals;
using Duration = os::Clock::duration;
using Rate = std::chrono::duration<double, std::nano>;

// The shares of the run's time that the pauses of checkpoints may take.
struct Shares {
  double checkpoints;  // Those that come by the schedule.
  double rare_reads;   // Those that follow a rare read.
};
inline constexpr Shares kOnAccelerator{0.03, 0.015};
inline constexpr Shares kOnCpu{0.08, 0.03};

// The schedule. Between its two bounds, checkpoints come as often as costs next to nothing.
inline constexpr Duration kShortestInterval = 100ms;
inline constexpr Duration kLongestWantedInterval = 750ms;
inline constexpr int kIntervalPerPause = 200;
inline constexpr int kIntervalPerDrain = 10;
inline constexpr Duration kDelayForCalls = 5s;  // A driver that is building may keep a checkpoint waiting.

// Other occasions.
inline constexpr Duration kPauseBeforeBuild = 200ms;  // A build takes long anyway.
inline constexpr Duration kShortestRareRest = 5ms;    // No checkpoint could follow more frequent reads.
inline constexpr Duration kFirstTimeForReads = 1s;  // Reads come in bursts, so the share of this much time is
inline constexpr Duration kMostTimeForReads = 30s;  // given at the start, and of this much may be saved up.
inline constexpr std::size_t kShortLog = std::size_t{128} << 20;  // A longer one is cut, if that costs little
inline constexpr std::size_t kLoggedPerSavedByte = 8;             // beside what logging did.

// The model of a checkpoint's cost, which the latest measurement corrects.
inline constexpr Rate kListingPerObject = 300ns;
inline constexpr Rate kUpkeepPerObject = 700ns;  // Planning it and dropping the last, outside its pause.
inline constexpr Rate kReadPerObject = 40us;
inline constexpr Rate kReadPerByte = 0.2ns;
inline constexpr Rate kDiskPerByte = 1.0ns;
inline constexpr Duration kStartOfCopy = 300us;
inline constexpr Rate kCopyPerObject = 12us;
inline constexpr Rate kCopyPerByte = 0.0012ns;
inline constexpr Rate kDrainPerByte = 0.05ns;
inline constexpr int kMostGrowthOfPause = 4;  // A pause further above its estimate is likely to be chance.

// Copies on the device.
inline constexpr std::size_t kSmallestCopy = std::size_t{2} << 20;  // Less is read while threads start.
inline constexpr double kFullestDeviceWithCopy = 0.85;
inline constexpr Duration kFirstRestFromCopies = 500ms;  // After one for which the device had no room.
inline constexpr Duration kLongestRestFromCopies = 1h;

// Holding commands back until the context is quiet.
inline constexpr Duration kWaitForQuiet = 150ms;
inline constexpr Duration kFirstPatience = 50ms;
inline constexpr Duration kMostPatience = 1s;

// Time that is spent for nothing is followed by this many times as much rest.
inline constexpr int kRestPerSurvey = 200;
inline constexpr int kRestPerFailedCheckpoint = 100;
inline constexpr int kRestPerHoldGivenUp = 40;

}  // namespace bulkhead::recovery::tuning
