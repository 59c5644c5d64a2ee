#include "base/os/thread_team.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <system_error>

#include "base/os/clock.h"
#include "base/os/core_use.h"
#include "base/os/doorbell.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/os/toggles.h"

namespace bulkhead::os {
namespace {

// With fewer, a copy falls behind the bus of a current GPU.
constexpr int kMostMembers = 14;

// Splits a large piece of work, such as a copy, between the calling thread and a few helper threads. It takes
// one piece at a time.
class ThreadTeam {
 public:
  // False if the team is busy with another thread's work.
  bool run(std::size_t bytes, const ShareOfWork& work, Team team, std::size_t smallest) {
    if (!one_at_a_time_.try_lock()) return false;
    const MutexLock turn(one_at_a_time_, std::adopt_lock);
    std::call_once(helpers_started_, [&] { start_helpers(team); });
    work_ = &work;
    bytes_ = bytes;
    share_ = std::max<std::size_t>(1, bytes / (smallest * 2 * kMostMembers)) * smallest;
    const auto shares = static_cast<long>((bytes + share_ - 1) / share_);
    unfinished_ = shares;
    unclaimed_ = shares;
    begun_.ring();
    take_shares();
    const auto finished = [this] { return unfinished_ == 0; };
    if (leader_spinner_.spin_until(finished)) return true;
    while (!finished()) done_.sleep_unless(finished, std::nullopt);
    return true;
  }

 private:
  void start_helpers(Team team) {
    const int cores = team == Team::kForeground ? usable_cores() : usable_cores() / 2;
    try {
      for (int i = 1; i < std::min(cores, kMostMembers); ++i)
        start_thread("bulkhead-copy", [this] { help(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a smaller team is only slower.
    }
  }

  [[noreturn]] void help() {
    Spinner spinner;
    const auto has_work = [this] { return unclaimed_ > 0; };
    while (true) {
      const Clock::time_point start = Clock::now();
      take_shares();
      note_own_use(Clock::now() - start);
      if (!spinner.spin_until(has_work)) begun_.sleep_unless(has_work, std::nullopt);
    }
  }

  void take_shares() {
    for (long left = unclaimed_; left > 0; left = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      const std::size_t start = (left - 1) * share_;
      (*work_)(start, std::min(share_, bytes_ - start));
      if (--unfinished_ == 0) done_.ring();
    }
  }

  Mutex one_at_a_time_;
  std::once_flag helpers_started_;
  const ShareOfWork* work_ = nullptr;
  std::size_t bytes_ = 0;
  std::size_t share_ = 0;
  std::atomic<long> unclaimed_{0};
  std::atomic<long> unfinished_{0};
  Doorbell begun_;
  Doorbell done_;
  Spinner leader_spinner_;
};

}  // namespace

void share_out(std::size_t bytes, const ShareOfWork& work, Team team, std::size_t smallest) {
  if (bytes >= kSmallestSharedWork && is_on("parallel-copies") &&
      (team == Team::kBackground || !program_fills_cores()) &&
      per_process<std::array<ThreadTeam, 2>>()
          .at(static_cast<std::size_t>(team))
          .run(bytes, work, team, smallest))
    return;
  if (bytes != 0) work(0, bytes);
}

}  // namespace bulkhead::os
