// Has a program fail on a device, to see that Bulkhead keeps its promises there.

#include <fmt/format.h>
#include <sys/utsname.h>

#include <string>
#include <vector>

#include "cli/diagnosis/trial.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/doctor.h"

namespace bulkhead::doctor {
namespace {

// A test loads the driver and builds up to five times, and a GPU's reset can take a while.
constexpr int kProbeTimesPerSelfTest = 12;
constexpr const char* kSendIt = "send the output of this command to Bulkhead's maintainers";

struct Exercise {
  const char* name;
  const char* recover;
  const char* kind;  // Of the report that it must leave.
  const char* success;
};

Finding exercise(const Node& node, const DriverDevice& subject, const Exercise& what) {
  const diagnosis::SelfTest test = diagnosis::run_self_test(
      node.tools, what.name,
      {"--driver", subject.library, "--select", subject.device.id, "--recover", what.recover},
      diagnosis::Clock::now() + kProbeTimesPerSelfTest * node.settings.probe_timeout);
  const auto finding = [&](Status status, const std::string& text) {
    return Finding{"self-test", status, subject.label(), fmt::format("{}: {}", what.name, text),
                   status == Status::kOk ? "" : kSendIt};
  };
  const std::string seen = test.kind.empty()
                               ? "no report"
                               : fmt::format("{}: {}{}", test.kind, test.what,
                                             test.line != 0 ? fmt::format(", at line {}", test.line) : "");
  if (!test.failure.empty()) return finding(Status::kProblem, fmt::format("{} ({})", test.failure, seen));
  if (test.kind.empty())
    return finding(Status::kWarning, "the failure had no effect here, so it shows nothing");
  return finding(test.kind == what.kind ? Status::kOk : Status::kProblem,
                 fmt::format("{} ({})", what.success, seen));
}

}  // namespace

void run_self_tests(const Node& node, const DriverDevice& subject, SelfTests which, Findings& findings) {
  utsname system{};
  uname(&system);
  findings.push_back({"self-test", Status::kOk, subject.label(),
                      fmt::format("is on {} {}, from {}, with Bulkhead {} and Linux {} on {}",
                                  subject.device.platform, subject.driver_version, subject.library,
                                  BULKHEAD_VERSION, system.release, system.machine)});
  findings.push_back(exercise(
      node, subject, {"recovery", "auto", "recovered", "the program went on with the right results"}));
  findings.push_back(
      exercise(node, subject, {"containment", "off", "fault", "the context failed, and a new one worked"}));
  if (subject.device.type == "cpu" || which == SelfTests::kWithGpuFault) {
    findings.push_back(
        exercise(node, subject, {"fault", "auto", "fault", "the context failed, and others worked"}));
  } else {
    findings.push_back(
        {"self-test", Status::kOk, subject.label(),
         "fault: not tried, since it can reset the device under other programs; --gpu-fault tries it"});
  }
}

}  // namespace bulkhead::doctor
