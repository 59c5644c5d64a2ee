#include "base/report/totals.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"

namespace bulkhead::report {
namespace {

// This process's Totals, with what it takes to count time across contexts that overlap.
struct Counters {
  void count_time() REQUIRES(mutex) {
    const os::Clock::time_point now = os::Clock::now();
    const os::Clock::duration passed = now - std::exchange(counted_until, now);
    if (contexts > 0) totals.with_context += passed;
    if (contexts > 0 && unprotected > 0) totals.unprotected += passed;
  }

  os::Mutex mutex;
  Totals totals GUARDED_BY(mutex);
  int contexts GUARDED_BY(mutex) = 0;
  int unprotected GUARDED_BY(mutex) = 0;
  os::Clock::time_point counted_until GUARDED_BY(mutex);
};

void change_count(CountedTime::As as, int change) {
  if (!is_summing()) return;
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  counters.count_time();
  (as == CountedTime::As::kWithContext ? counters.contexts : counters.unprotected) += change;
}

}  // namespace

Totals& Totals::operator+=(const Totals& other) {
  for (const auto& [name, kernel] : other.kernels) {
    kernels[name].launches += kernel.launches;
    kernels[name].time += kernel.time;
  }
  bytes_to_device += other.bytes_to_device;
  bytes_to_host += other.bytes_to_host;
  with_context += other.with_context;
  unprotected += other.unprotected;
  return *this;
}

void count_launch(const std::string& kernel, std::chrono::nanoseconds time) {
  constexpr std::size_t kLongestName = 200;  // So that all of them fit in one message.
  const std::string name = kernel.substr(0, kLongestName);
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  auto& kernels = counters.totals.kernels;
  Totals::Kernel& sum = kernels[kernels.size() < Totals::kMostKernels || kernels.contains(name) ? name : ""];
  ++sum.launches;
  sum.time += time;
}

void count_transfer(bool to_host, std::uint64_t bytes) {
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  (to_host ? counters.totals.bytes_to_host : counters.totals.bytes_to_device) += bytes;
}

CountedTime::CountedTime(As as) : as_(as) { change_count(as_, 1); }

CountedTime::~CountedTime() { change_count(as_, -1); }

Totals totals_so_far() {
  auto& counters = os::per_process<Counters>();
  const os::MutexLock lock(counters.mutex);
  counters.count_time();
  return counters.totals;
}

}  // namespace bulkhead::report
