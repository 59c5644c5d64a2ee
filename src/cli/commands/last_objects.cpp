#include "cli/commands/last_objects.h"

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/processes.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "protocol/control/messages.h"

namespace bulkhead::cli {

void LastObjects::take(pid_t pid, const std::string& message) {
  std::optional<control::LiveObjects> objects = control::parse_live_objects(message);
  const os::MutexLock lock(mutex_);
  by_process_.erase(pid);
  if (objects && !objects->groups.empty()) by_process_[pid] = std::move(objects->groups);
}

void LastObjects::report_for_the_stopped() {
  using namespace std::chrono_literals;
  // A signal to the whole group may end a shell a moment before it ends the shell's children.
  const os::Clock::time_point deadline = os::Clock::now() + 1s;
  for (bool has_waited = false; !has_waited; std::this_thread::sleep_for(10ms)) {
    const os::MutexLock lock(mutex_);
    std::erase_if(by_process_, [](const auto& process) {
      if (!os::has_ended(process.first)) return false;
      report::publish({.kind = report::Kind::kLeak,
                       .what = "shortly before it was stopped, the program had not released these objects",
                       .leaks = process.second,
                       .pid = process.first});
      return true;
    });
    has_waited = by_process_.empty() || os::Clock::now() > deadline;
  }
}

}  // namespace bulkhead::cli
