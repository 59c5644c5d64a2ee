#include "base/report/totals.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/host_stack.h"
#include "base/report/kind.h"

namespace bulkhead::report {
namespace {

// These keep a process's totals within one message.
constexpr std::size_t kMostRows = 250;
constexpr std::size_t kMostSizesPerKernel = 6;
constexpr std::size_t kMostPrograms = 100;
constexpr std::size_t kLongestText = 120;

constexpr std::size_t kMostOpenIntervals = 1024;

// This process's Totals, with what it takes to count times that overlap.
struct Counters {
  void count_time() REQUIRES(mutex) {
    const os::Clock::time_point now = os::Clock::now();
    const os::Clock::duration passed = now - std::exchange(counted_until, now);
    if (contexts > 0) totals.with_context += passed;
    if (contexts > 0 && unprotected > 0) totals.unprotected += passed;
  }

  // The commands of several queues overlap, and are heard of in any order.
  void count_busy(Interval ran) REQUIRES(mutex) {
    for (auto met = busy.lower_bound(ran.start); met != busy.end() && met->second <= ran.end;
         met = busy.erase(met)) {
      totals.busy -= met->first - met->second;
      ran = {std::min(ran.start, met->second), std::max(ran.end, met->first)};
    }
    totals.busy += ran.end - ran.start;
    busy.emplace(ran.end, ran.start);
    if (busy.size() > kMostOpenIntervals) busy.erase(busy.begin());
  }

  void add(Tally& tally, const Tally& more, const HostStack& stack) REQUIRES(mutex) {
    if (tally.count == 0) unnamed_sites.emplace(&tally, stack);
    tally += more;
  }

  Totals::Launches& row_of(LaunchKind kind) REQUIRES(mutex) {
    auto& rows = totals.launches;
    kind.kernel.resize(std::min(kind.kernel.size(), kLongestText));
    if (const auto known = rows.find(kind); known != rows.end()) return known->second;
    const LaunchKind of_any_size{kind.kernel, kind.program};
    const auto sizes =
        std::distance(rows.lower_bound(of_any_size), rows.lower_bound({kind.kernel, kind.program + 1}));
    if (std::cmp_greater_equal(sizes, kMostSizesPerKernel)) kind = of_any_size;
    return rows[rows.size() < kMostRows || rows.contains(kind) ? kind : LaunchKind()];
  }

  os::Mutex mutex;
  Totals totals GUARDED_BY(mutex);
  // Naming a site loads debug information, which must not count as the program's time.
  std::map<Tally*, HostStack> unnamed_sites GUARDED_BY(mutex);
  std::map<os::Clock::time_point, os::Clock::time_point> busy GUARDED_BY(mutex);  // Starts, by their ends.
  int contexts GUARDED_BY(mutex) = 0;
  int unprotected GUARDED_BY(mutex) = 0;
  os::Clock::time_point counted_until GUARDED_BY(mutex);
};

// With no debug information, a site is a function and then its module and offset.
std::string shortened(const std::string& site) {
  if (site.size() <= kLongestText) return site;
  const std::string end = site.substr(site.size() - kLongestText);
  return end.ends_with(')') && end.rfind(" (") != std::string::npos
             ? site.substr(0, kLongestText / 4) + "..." + end.substr(end.rfind(" ("))
             : "..." + end;
}

void change_count(CountedTime::As as, int change) {
  if (!is_summing()) return;
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  counters.count_time();
  (as == CountedTime::As::kWithContext ? counters.contexts : counters.unprotected) += change;
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  count += other.count;
  time += other.time;
  bytes += other.bytes;
  if (site.empty()) site = other.site;
  return *this;
}

Totals& Totals::operator+=(const Totals& other) {
  for (const auto& [kind, theirs] : other.launches) {
    Launches& own = launches[kind];
    own.runs += theirs.runs;
    own.lone_waits += theirs.lone_waits;
    own.preferred_multiple = std::max(own.preferred_multiple, theirs.preferred_multiple);
  }
  for (const auto& [program, theirs] : other.builds) {
    Builds& own = builds[program];
    own.all += theirs.all;
    own.repeats += theirs.repeats;
    own.order = theirs.order;
  }
  for (const auto tally :
       {&Totals::to_device, &Totals::to_host, &Totals::on_device, &Totals::repeated_uploads})
    this->*tally += other.*tally;
  for (const auto time : {&Totals::with_context, &Totals::unprotected, &Totals::busy})
    this->*time += other.*time;
  for (const auto& [kind, count] : other.reports) reports[kind] += count;
  return *this;
}

void count_launch(const LaunchKind& kind, Interval ran, const HostStack& stack) {
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  counters.add(counters.row_of(kind).runs, {1, ran.end - ran.start}, stack);
  counters.count_busy(ran);
}

void count_lone_wait(const LaunchKind& kind, std::chrono::nanoseconds time) {
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  counters.row_of(kind).lone_waits += {1, time};
}

void note_preferred_multiple(const LaunchKind& kind, std::uint64_t multiple) {
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  counters.row_of(kind).preferred_multiple = multiple;
}

void count_build(std::uint64_t program, std::chrono::nanoseconds time, const HostStack& stack) {
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  auto& all = counters.totals.builds;
  if (all.size() >= kMostPrograms && !all.contains(program)) program = 0;
  Totals::Builds& builds = all.try_emplace(program, Totals::Builds{.order = all.size()}).first->second;
  if (builds.all.count != 0 && program != 0) counters.add(builds.repeats, {1, time}, stack);
  counters.add(builds.all, {1, time}, stack);
}

void count_transfer(Tally Totals::*tally, std::uint64_t bytes, Interval ran, const HostStack& stack) {
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  counters.add(counters.totals.*tally, {1, ran.end - ran.start, bytes}, stack);
  counters.count_busy(ran);
}

void count_report(Kind kind) {
  if (!is_summing()) return;
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  ++counters.totals.reports[kind];
}

CountedTime::CountedTime(As as) : as_(as) { change_count(as_, 1); }

CountedTime::~CountedTime() { change_count(as_, -1); }

Totals totals_so_far() {
  auto& counters = os::per_process<Counters>();
  os::MutexLock lock(counters.mutex);
  counters.count_time();
  for (const auto& [tally, stack] : std::exchange(counters.unnamed_sites, {})) {
    lock.unlock();
    const std::string site = site_of(stack.frames());
    lock.lock();
    tally->site = shortened(site);
  }
  return counters.totals;
}

}  // namespace bulkhead::report
