#include "client/model/binding/watchdog.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/settings/settings.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/fields.h"

namespace bulkhead::model {

Watchdog::Watchdog() {
  using namespace std::chrono_literals;
  constexpr int kInspectionsPerDeadline = 20;
  for (const auto& deadline : {settings::current().timeout, settings::current().build_timeout}) {
    if (!deadline) continue;
    const auto wanted = std::clamp<os::Clock::duration>(*deadline / kInspectionsPerDeadline, 1ms, 250ms);
    interval_ = std::min(interval_.value_or(wanted), wanted);
  }
}

std::optional<supervisor::Fault> Watchdog::time_commands(const std::vector<wire::Ticket>& runnable,
                                                         os::Clock::duration passed,
                                                         os::Clock::duration limit) {
  // With smaller shares, many queues could keep a runaway kernel alive for long.
  constexpr long kSmallestShare = 4;
  std::map<wire::Ticket, Timer> ended = std::exchange(commands_, {});
  const long sharers = std::clamp<long>(std::ssize(ended), 1, kSmallestShare);
  for (const wire::Ticket ticket : runnable) {
    if (auto known = ended.extract(ticket)) commands_.insert(std::move(known));
  }
  std::optional<os::Clock::duration> oldest_ended;
  for (const auto& [ticket, timer] : ended)
    oldest_ended = std::max(oldest_ended.value_or(timer.age), timer.age);
  for (auto& [ticket, timer] : commands_) {
    timer.charged = oldest_ended >= timer.age ? os::Clock::duration() : timer.charged + passed / sharers;
    timer.age += passed;
  }
  for (const wire::Ticket ticket : runnable) commands_.try_emplace(ticket);

  const auto overdue =
      std::ranges::find_if(commands_, [&](const auto& each) { return each.second.charged > limit; });
  if (overdue == commands_.end()) return std::nullopt;
  // Another that has been there for long may be the one that holds the device.
  const auto stalled =
      std::ranges::count_if(commands_, [&](const auto& each) { return each.second.age > limit / 2; });
  return supervisor::Fault{.cause = supervisor::cause::kTimeout,
                           .detail = settings::to_text(limit),
                           .guilty = stalled == 1 ? overdue->first : wire::Ticket::kNone};
}

std::optional<supervisor::Fault> Watchdog::inspect(const Workload& work) {
  namespace cause = supervisor::cause;
  const os::Clock::time_point now = os::Clock::now();
  const os::Clock::duration passed =
      std::min(now - std::exchange(last_inspection_, now), 2 * interval_.value_or(os::Clock::duration()));
  const settings::Settings& limits = settings::current();

  building_checks_ = work.is_building_checks ? building_checks_ + passed : os::Clock::duration();
  if (limits.build_timeout && building_checks_ > *limits.build_timeout)
    return {{cause::kBuildTimeout, 0, settings::to_text(*limits.build_timeout)}};
  if (work.is_building_checks) return std::nullopt;

  if (auto overdue = limits.timeout ? time_commands(work.runnable, passed, *limits.timeout) : std::nullopt)
    return overdue;

  const auto before = std::exchange(call_ages_, {});
  const auto outlasts = [&](wire::CallId call, os::Timeout limit) {
    const auto known = before.find(call);
    call_ages_[call] = known != before.end() ? known->second + passed : os::Clock::duration();
    return limit && call_ages_[call] > *limit;
  };
  for (const wire::CallId build : work.builds) {
    if (outlasts(build, limits.build_timeout)) {
      return {{cause::kBuildTimeout, 0, settings::to_text(limits.build_timeout.value_or(passed)), build}};
    }
  }
  const os::Timeout timeout = supervisor::Connection::timeout_for_calls();
  for (const wire::CallId call : work.calls) {
    if (outlasts(call, timeout)) return {{cause::kSilent, 0, settings::to_text(timeout.value_or(passed))}};
  }
  return std::nullopt;
}

}  // namespace bulkhead::model
