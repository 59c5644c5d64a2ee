#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/os/clock.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/fields.h"

namespace bulkhead::model {

// Enforces --timeout and --build-timeout by inspecting a worker's work now and then, so the commands
// themselves pay nothing.
//
// A command is timed from when nothing that it depends on is unfinished. Drivers do not say which of several
// such commands the device is running, so each is charged a share of the time, and starts afresh when one
// that was there before it ends. Time is added up between inspections, so a program that was stopped is not
// held against it.
class Watchdog {
 public:
  // What the worker owes the client at one moment.
  struct Workload {
    std::vector<wire::Ticket> runnable;
    std::vector<wire::CallId> builds;
    std::vector<wire::CallId> calls;
    bool is_building_checks = false;  // All else waits for that, and is not timed meanwhile.
  };

  Watchdog();

  // How often to inspect while there is work; empty if nothing has a deadline.
  os::Timeout interval() const { return interval_; }
  std::optional<supervisor::Fault> inspect(const Workload& work);

 private:
  struct Timer {
    os::Clock::duration age{};
    os::Clock::duration charged{};
  };

  std::optional<supervisor::Fault> time_commands(const std::vector<wire::Ticket>& runnable,
                                                 os::Clock::duration passed, os::Clock::duration limit);
  os::Timeout interval_;
  os::Clock::time_point last_inspection_;
  os::Clock::duration building_checks_{};
  std::map<wire::Ticket, Timer> commands_;
  std::map<wire::CallId, os::Clock::duration> call_ages_;
};

}  // namespace bulkhead::model
