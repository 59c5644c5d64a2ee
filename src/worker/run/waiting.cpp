// The part of Session that passes the time until the next request: it polls, spins, naps or sleeps.

#include <algorithm>
#include <chrono>

#include "base/os/clock.h"
#include "base/os/doorbell.h"
#include "base/os/toggles.h"
#include "worker/run/session.h"

namespace bulkhead::worker {
namespace {

using namespace std::chrono_literals;

// A GPU is polled without a pause for this long. After that the pauses are a small share of the time waited,
// so they add little delay to a short kernel and little CPU time to a long one.
constexpr auto kEagerPolling = 1ms;
constexpr int kWaitedPerPause = 48;
constexpr os::Clock::duration kLongestPause = 1ms;
// A driver's callbacks report only success, so the session still polls this often for failures.
constexpr auto kPauseBesideCallbacks = 20ms;

// These four are for a program that fills all cores.
constexpr auto kPollingForSleeper = 150us;  // The sleeping thread's core is free.
constexpr auto kShortestPause = 15us;
constexpr auto kNap = 500us;  // The longest that a command waits, if the program neither waits nor flushes.
constexpr auto kNapping = 2ms;

}  // namespace

void Session::wait_for_work() {
  if (stay_awake()) return;
  const auto disturbed = [this] { return is_disturbed(); };
  if (channel_.must_not_spin == 0 && spinner_.spin_until(disturbed)) return;
  const bool idle = !state_ || (state_->tracker.is_idle() && !state_->objects.spares().needs_expiry());
  channel_.for_worker.sleep_unless(disturbed, idle ? os::Timeout() : kPauseBesideCallbacks);
  if (is_disturbed()) return;
  requests_.republish();
  notices_.republish();
}

// Returns true once there is a request, or false once there is nothing to poll and no reason to nap.
bool Session::stay_awake() {
  const auto disturbed = [this] { return is_disturbed(); };
  for (auto since = os::Clock::now(); !is_disturbed();) {
    const bool polls = state_ && state_->tracker.needs_polling();
    if (polls && state_->tracker.poll()) since = os::Clock::now();
    const auto waited = os::Clock::now() - since;
    const bool are_cores_full = channel_.must_not_spin != 0;
    const bool may_nap = are_cores_full && os::is_on("naps");
    if (may_nap && waited < kNapping && !channel_.for_client.has_sleepers()) {
      nap();
    } else if (!polls) {
      return false;
    } else if (waited > kEagerPolling) {
      channel_.for_worker.sleep_unless(disturbed, std::min(waited / kWaitedPerPause, kLongestPause));
    } else if (!are_cores_full && os::is_on("spin")) {
      os::Spinner::pause();
    } else if (may_nap && waited < kPollingForSleeper) {
      os::Spinner::pause_briefly();
    } else {
      channel_.for_worker.sleep_unless(disturbed, kShortestPause);
    }
  }
  return true;
}

// With no core free, a worker that is woken takes the core of the thread that woke it. Waking it for each
// command would switch between the two each time, so it sleeps until that thread waits.
void Session::nap() {
  channel_.worker_naps = 1;
  channel_.for_worker.sleep_unless([this] { return is_disturbed() || channel_.for_client.has_sleepers(); },
                                   kNap);
  channel_.worker_naps = 0;
}

}  // namespace bulkhead::worker
