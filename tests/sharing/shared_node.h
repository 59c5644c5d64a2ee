#pragma once

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {

// The last digit of a test GPU's UUID. Under ROCm's pose, its place on the PCI bus.
std::string ordinal_of(cl_device_id device);

// Prints "sees " and the ordinals of its devices, uses the first, and waits as healthy_until_told does.
extern const Program shows_devices;

// Obeys lines on stdin, and answers "N: RESULT" to the Nth. `available` gives that flag of its first device,
// `create` the status of a new context, which it keeps; `pin` gives the last SVM, and `release` ends them
// all. Each line but the first kind also runs and checks a kernel on every context.
extern const Program obeys;

// A node with two test GPUs.
class SharedNode : public BlackBox {
 protected:
  static std::string id_of_gpu(int ordinal);

  SharedNode();
  void SetUp() override { REQUIRE_POCL(); }

  void use_one_device() { environment()["POCL_DEVICES"] = "pthread"; }
  Process job(const Command& flags, const Command& command = shows_devices()) {
    return start(under_bulkhead(command, flags));
  }
  Report devices() { return Report::parse(run(bulkhead_command({"devices", "--json"})).out); }

  // For a process that runs `obeys`.
  static std::string ask(const Process& process, const std::string& line);
  static std::string pid_text(const Process& process) {
    return "pid " + std::to_string(process.pid()) + " (";
  }
};

}  // namespace bulkhead::test
