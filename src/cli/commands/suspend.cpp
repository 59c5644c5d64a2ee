// The commands suspend and resume.

#include <fmt/format.h>
#include <sys/types.h>

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/report/report.h"
#include "cli/commands/command.h"
#include "cli/commands/progress_line.h"
#include "cli/commands/targets.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/peers.h"
#include "protocol/control/progress.h"
#include "protocol/control/suspension.h"

namespace bulkhead::cli {
namespace {

constexpr int kExitRefused = 1;

int suspend_job(const Arguments& arguments) {
  const pid_t pid = parse_pid(arguments.options.at("pid"));
  const std::vector<control::Endpoint> targets = outermost_of(require_endpoints_for(pid));
  try {
    ProgressLine line;
    const control::Progress progress{[&](const std::string& text) { line.show(text); }};
    control::check_all(targets, progress);
    if (!control::suspend_all(targets, control::kUsersHold, progress))
      report::say(fmt::format("{} was suspended already", pid));
  } catch (const std::runtime_error& error) {
    throw Failure(kExitRefused, fmt::format("{} is not suspended, and runs on: {}", pid, error.what()));
  }
  const auto is_in_larger_job = [](const control::Endpoint& each) {
    return each.role == control::Role::kProgram && each.job != 0;
  };
  if (std::ranges::any_of(targets, is_in_larger_job))
    report::say("its job has other programs, and keeps its lease; give the wrapper's pid to free that");
  return 0;
}

// Why it is not running, as the rest of a sentence; empty if it is.
std::string why_not_running(std::span<const control::Endpoint> endpoints) {
  for (const control::Endpoint& each : endpoints) {
    const std::optional<control::Status> status = control::status_of(each);
    if (status && !status->holds.empty()) return "stays suspended " + status->holds.front();
    if (status && status->state == "resuming") return "is resuming by itself, once it has a device";
  }
  return "";
}

int resume_job(const Arguments& arguments) {
  const pid_t pid = parse_pid(arguments.options.at("pid"));
  const std::vector<control::Endpoint> all = require_endpoints_for(pid);
  bool was_suspended = false;
  try {
    ProgressLine line;
    const control::Progress progress{[&](const std::string& text) { line.show(text); }};
    was_suspended = control::resume_all(outermost_of(all), control::kUsersHold, progress);
    was_suspended |=
        control::resume_all(all, control::kUsersHold, progress);  // Parts that were suspended alone.
  } catch (const std::runtime_error& error) {
    throw Failure(kExitRefused,
                  fmt::format("{} stays suspended, with all of its data: {}", pid, error.what()));
  }
  const std::string remark = why_not_running(all);
  if (!remark.empty() || !was_suspended)
    report::say(fmt::format("{} {}", pid, remark.empty() ? "was not suspended" : remark));
  return 0;
}

}  // namespace

Command suspend_command() {
  return {.name = "suspend",
          .summary = "Pause a job and free its devices. Its contexts are kept in host memory.",
          .options = {pid_option()},
          .run = suspend_job};
}

Command resume_command() {
  return {.name = "resume",
          .summary = "Continue a suspended job, as soon as a device of the same model is free.",
          .options = {pid_option()},
          .run = resume_job};
}

}  // namespace bulkhead::cli
