#include "client/recovery/protection_gaps.h"

#include <chrono>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/report/report.h"
#include "base/report/totals.h"
#include "base/report/trace.h"

namespace bulkhead::recovery {
namespace {

// Short gaps add up to this too.
constexpr std::chrono::seconds kMoment{1};
constexpr std::chrono::milliseconds kCountingInterval{50};

}  // namespace

void ProtectionGaps::begin(Gap gap) {
  gap_ = std::move(gap);
  is_announced_ = false;
  for_summary_.emplace(report::CountedTime::As::kUnprotected);
  if (!counted_until_) counted_until_ = os::Clock::now();
}

void ProtectionGaps::end() {
  if (counted_until_) count_until(os::Clock::now());
  counted_until_.reset();
  for_summary_.reset();
}

void ProtectionGaps::update(os::Clock::time_point now) {
  if (!counted_until_ || now - *counted_until_ < kCountingInterval) return;
  count_until(now);
  if (total_ < kMoment || std::exchange(is_announced_, true)) return;
  report::say_once(gap_.because, "a context is not protected against the loss of its worker, because " +
                                     gap_.because + (gap_.advice.empty() ? "" : "; " + gap_.advice));
}

// A stretch is traced in pieces, since the process may end before it does.
void ProtectionGaps::count_until(os::Clock::time_point now) {
  const os::Clock::time_point start = std::exchange(counted_until_, now).value_or(now);
  total_ += now - start;
  if (report::is_tracing()) track_.add({"bulkhead", "unprotected", start, now});
}

}  // namespace bulkhead::recovery
