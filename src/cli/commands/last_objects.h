#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "base/os/mutex.h"
#include "base/report/report.h"

namespace bulkhead::cli {

// Keeps what each of a run's processes last said that it had not released, for --leaks. Any thread may use
// it.
class LastObjects {
 public:
  void take(pid_t pid, const std::string& message);
  // Reports for the processes that have ended without a report of their own.
  void report_for_the_stopped();

 private:
  os::Mutex mutex_;
  std::map<pid_t, std::vector<report::LeakGroup>> by_process_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::cli
