#include "cli/doctor/doctor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/report/report.h"
#include "cli/commands/capsules.h"
#include "cli/commands/command.h"
#include "cli/commands/installation.h"
#include "cli/commands/json.h"

namespace bulkhead::cli {
namespace {

using doctor::Status;

const char* status_word(Status status) {
  return std::array{"ok", "warning", "problem"}.at(static_cast<std::size_t>(status));
}

long count_with(const doctor::Findings& findings, Status status) {
  return std::ranges::count(findings, status, &doctor::Finding::status);
}

Json findings_json(const doctor::Findings& findings) {
  Json list = Json::array();
  for (const doctor::Finding& finding : findings) {
    list.push_back({{"check", finding.check},
                    {"status", status_word(finding.status)},
                    {"subject", finding.subject},
                    {"what", finding.what}});
    if (!finding.cure.empty()) list.back()["cure"] = finding.cure;
  }
  return {{"format", 1},
          {"problems", count_with(findings, Status::kProblem)},
          {"warnings", count_with(findings, Status::kWarning)},
          {"findings", list}};
}

std::string findings_text(const doctor::Findings& findings) {
  std::string text;
  for (const doctor::Finding& finding : findings) {
    text += fmt::format("{:<8} {}: {}\n", status_word(finding.status), finding.check,
                        report::escaped(finding.subject + ' ' + finding.what));
    if (!finding.cure.empty()) text += fmt::format("{:<8}   cure: {}\n", "", report::escaped(finding.cure));
  }
  return text + fmt::format("\n{}, {}\n", report::counted(count_with(findings, Status::kProblem), "problem"),
                            report::counted(count_with(findings, Status::kWarning), "warning"));
}

int examine(const Arguments& arguments) {
  using enum doctor::SelfTests;
  if (arguments.has("--gpu-fault") && !arguments.has("--self-test"))
    throw Failure(kExitBadInput, "--gpu-fault is part of the self-test; add --self-test");
  const doctor::Findings findings =
      doctor::examine_node(arguments.settings, diagnosis_tools(), private_folder() / "libbulkhead.so",
                           arguments.has("--gpu-fault")   ? kWithGpuFault
                           : arguments.has("--self-test") ? kWithoutGpuFault
                                                          : kNone);
  if (arguments.has("--json")) {
    print_json(findings_json(findings));
  } else {
    print(findings_text(findings));
  }
  return count_with(findings, Status::kProblem) != 0 ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Look for problems on this node, and say how to fix them. It changes nothing.",
          .options = {{"--json", "", "Print JSON."},
                      {"--self-test", "",
                       "Also test each device. The test kills its own workers, and checks that it survives "
                       "and recovers."},
                      {"--gpu-fault", "",
                       "Let the self-test cause a real fault on a GPU. That may reset the GPU while other "
                       "programs use it."}},
          .settings = {"driver", "probe-timeout", "select", "driver-lock", "lease-dir", "cache-dir",
                       "capsule-dir"},
          .run = examine};
}

}  // namespace bulkhead::cli
