#pragma once

#include "sharing/shared_node.h"

namespace bulkhead::test {

// Prints "ready", and keeps as many threads as its argument says at checked work, each on a context of its
// own, until its stdin ends. It prints a line with "step" for each line that it reads, once every thread has
// made progress.
extern const Program keeps_working;

// A node with two test GPUs that can fail.
class LiveNode : public SharedNode {
 protected:
  LiveNode() { environment()["TEST_DRIVER_LOSES_DEVICES"] = "1"; }

  Outcome tell(const std::string& command, pid_t pid) {
    return run(bulkhead_command({command, std::to_string(pid)}));
  }
  Report status(pid_t pid) {
    return Report::parse(run(bulkhead_command({"status", "--json", std::to_string(pid)})).out);
  }
  [[nodiscard]] bool shows(pid_t pid, const std::string& key, const std::string& value) {
    return eventually([&] { return status(pid)[key] == value; });
  }

  // See tests/driver/README.md for the habits.
  Path device_file(const std::string& habit, int ordinal) {
    return Path(environment().at("TEST_DRIVER_STATE")) / (habit + '-' + std::to_string(ordinal));
  }
  // For keeps_working. The ordinals of the devices on which it goes on, as the driver sees them.
  std::string devices_at_work(const Process& program);
};

}  // namespace bulkhead::test
