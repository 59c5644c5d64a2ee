#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/report/kind.h"
#include "base/report/totals.h"

namespace bulkhead::cli {

// Adds up the totals of a run's processes, and prints them for --summary. Any thread may use it.
class Summary {
 public:
  void take(const std::string& message);
  void print(const std::map<report::Kind, std::uint64_t>& reports);

 private:
  const os::Clock::time_point start_ = os::Clock::now();
  os::Mutex mutex_;
  std::map<std::uint64_t, report::Totals> by_process_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::cli
