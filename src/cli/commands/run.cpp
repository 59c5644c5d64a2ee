#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/settings/drivers.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "cli/commands/command.h"
#include "cli/commands/environment.h"
#include "cli/commands/fail_on.h"
#include "cli/commands/job.h"
#include "cli/commands/job_control.h"
#include "cli/commands/likely_loaders.h"
#include "cli/commands/node.h"
#include "cli/commands/preemption.h"
#include "cli/commands/program.h"
#include "cli/commands/stop_handler.h"
#include "cli/commands/wrapper.h"

namespace bulkhead::cli {
namespace {

// Rewinds stdin for a restart. If it is a pipe or a socket, returns a warning to add to the message.
std::string_view rewind_input(off_t start) {
  struct stat input {};
  if (fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode))) {
    return "; what it has read from the pipe on stdin is not repeated";
  }
  lseek(STDIN_FILENO, start, SEEK_SET);
  return "";
}

// A shell passes on its child's signal as a status above 128.
bool was_stopped(const Outcome& outcome) {
  const int status = outcome.wait_status;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return outcome.interrupted || signal == SIGINT || signal == SIGTERM;
}

// Runs the program as a child, and restarts it as --restart allows. `job` comes from start_job().
int run_wrapped(const Arguments& arguments, const FailOn& fail_on, JobControl* job) {
  const settings::Settings& settings = arguments.settings;
  const off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
  Wrapper wrapper(arguments.program,
                  settings.suspend_on_stop ? std::optional(StopHandler(job->suspension())) : std::nullopt);
  if (settings.check.bounds) wrapper.collect_coverage();
  std::map<report::Kind, std::uint64_t> counts;
  bool reported = false;
  for (std::size_t restarts = 0;; ++restarts) {
    const bool last = restarts == settings.restart;
    Outcome outcome = wrapper.run(last, settings.summary == true || settings.check.bounds || settings.leaks);
    if (settings.leaks && was_stopped(outcome)) {
      job->last_objects().report_for_the_stopped();
      wrapper.take_reports(outcome);
    }
    for (const auto& [kind, count] : outcome.reported) {
      counts[kind] += count;
      reported |= fail_on.counts(kind);
    }
    if (last || outcome.wait_status == 0 || !outcome.faulted || outcome.interrupted) {
      if (settings.summary == true) job->summary().print(counts);
      if (settings.check.bounds) report::say(wrapper.coverage().line());
      reported |= wrapper.coverage().has_gaps() && fail_on.counts(report::Kind::kUnchecked);
      // A shell leaves a loop on Ctrl-C only if its child died of the signal, so --error-exitcode must not
      // hide that.
      const bool killed_on_request = outcome.interrupted && WIFSIGNALED(outcome.wait_status);
      if (reported && settings.error_exitcode && !killed_on_request) return *settings.error_exitcode;
      exit_like(outcome.wait_status);
    }
    report::say(fmt::format("{} failed after a fault; restart {} of {}{}", arguments.program.front(),
                            restarts + 1, settings.restart, rewind_input(input_start)));
  }
}

// Takes the job's devices, and prepares to suspend it or to print its summary or leaks. Returns null if no
// flag asks for any of that.
JobControl* start_job(const Arguments& arguments) {
  const settings::Settings& settings = arguments.settings;
  if (settings.devices == 0 && !settings.preemptible && !settings.suspend_on_stop &&
      settings.summary != true && !settings.leaks)
    return nullptr;
  const std::uint64_t preemptible_job = settings.preemptible ? declare_preemptible() : 0;
  JobControl& job = JobControl::start(
      settings, settings.devices != 0 ? std::make_unique<JobLease>(settings, arguments.program) : nullptr);
  if (settings.preemptible) step_aside_on_demand(preemptible_job, settings.lease_dir, job.suspension());
  return &job;
}

int run_program(const Arguments& given) {
  Arguments arguments = given;
  FailOn fail_on(arguments.settings.fail_on);
  fail_on.turn_on_checks(arguments.settings);
  const settings::Settings& settings = arguments.settings;
  if (arguments.program.empty())
    throw std::runtime_error("no program given; write `bulkhead run [FLAGS] -- PROGRAM [ARGS...]`");
  if (settings.slots != 0 && settings.devices == 0)
    throw std::runtime_error("--slots shares the devices that a job holds; add --devices");
  const std::filesystem::path program = require_program(arguments.program.front());
  require_usable(settings);
  settings::follow_loaders({likely_loader_of(program, settings)});
  // A launcher such as a shell may start a program whose loader finds other drivers. So when the drivers are
  // not certain here, the library checks for them later.
  if (!settings.drivers.empty() || (!settings::real_icd_vendors(settings).empty() && !is_launcher(program)))
    require_drivers(settings);
  redirect_loaders(settings);
  prepare_trace(settings);

  // A nested `bulkhead run` must add to this report file, even if it has its own.
  if (!settings.report.empty()) add_to_setting("outer-reports", settings.report);
  // This process acts on the wrapper's settings, so a nested run must not act on them again.
  for (const settings::Setting& setting : settings::table()) {
    if (setting.scope == settings::Scope::kWrapper) set_setting(setting.name, "");
  }
  set_setting("summary", "");
  require_reference(settings);

  JobControl* const job = start_job(arguments);
  // With nothing to watch for, this process becomes the program. It cannot once it has started workers.
  if (!settings.error_exitcode && settings.restart == 0 && job == nullptr && !settings.check.bounds &&
      settings.verify_on.empty())
    exec_program(arguments.program);
  return run_wrapped(arguments, fail_on, job);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Run a program so that it survives crashes of its kernels and OpenCL drivers.",
          .settings = settings::names_in({settings::Scope::kLibrary, settings::Scope::kWrapper}),
          .takes_program = true,
          .run = run_program};
}

}  // namespace bulkhead::cli
