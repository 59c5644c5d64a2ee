#include "cli/diagnosis/trial.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fcntl.h>
#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/child_process.h"
#include "base/os/fd.h"
#include "base/report/finding.h"
#include "base/report/report.h"
#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "capsule/format.h"
#include "cli/diagnosis/files.h"
#include "cli/diagnosis/text.h"

namespace bulkhead::diagnosis {
namespace {

using nlohmann::json;

constexpr const char* kEventsFile = "events";
constexpr const char* kReportsFile = "reports";
constexpr const char* kErrorsFile = "errors";
constexpr const char* kLogFile = "log";
constexpr const char* kOutputsFile = "outputs";

// Settings that would change a trial, or tell an enclosing run of the faults that we cause.
constexpr std::array kWithheldVariables{"BULKHEAD_REPORT=",
                                        "BULKHEAD_OUTER_REPORTS=",
                                        "BULKHEAD_LISTENERS=",
                                        "BULKHEAD_TIMEOUT=",
                                        "BULKHEAD_BUILD_TIMEOUT=",
                                        "BULKHEAD_ON_FAULT=",
                                        "BULKHEAD_RESTART=",
                                        "BULKHEAD_ERROR_EXITCODE=",
                                        "BULKHEAD_LEAKS=",
                                        "BULKHEAD_CHECK=",
                                        "BULKHEAD_RECOVER=",
                                        "BULKHEAD_NO_CAPSULES=",
                                        "BULKHEAD_NO_CACHE=",
                                        "BULKHEAD_TRACE=",
                                        "BULKHEAD_CHECK_KERNELS=",
                                        "BULKHEAD_FAIL_ON=",
                                        "BULKHEAD_SUPPRESS=",
                                        "BULKHEAD_CAPTURE=",
                                        "BULKHEAD_INBOXES=",
                                        "BULKHEAD_COVERAGE_LISTENERS=",
                                        "BULKHEAD_VERIFY",
                                        "BULKHEAD_SUMMARY=",
                                        "OCLGRIND_"};

std::vector<std::string> trial_environment(std::vector<std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (std::ranges::none_of(kWithheldVariables,
                             [&](const char* name) { return variable.starts_with(name); })) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

std::vector<json> json_lines(const Path& file) {
  std::vector<json> objects;
  const std::string text = read_start(file);
  for (const std::string_view line : lines_of(text)) {
    json object = json::parse(line, nullptr, false);
    if (object.is_object()) objects.push_back(std::move(object));  // The last line may be half written.
  }
  return objects;
}

// The events that the runner has written, and how it ended.
struct Observation {
  json events = json::object();
  Step step = Step::kSetUp;
  Duration in_step{};
  std::optional<int> wait_status;  // Absent if we stopped it.
};

Observation observe(os::ChildProcess::Command plan, const Limits& limits,
                    const std::function<bool()>& enough) {
  const Path events = plan.folder / kEventsFile;
  const std::string doing = "cannot run " + plan.arguments.front();
  const os::Fd errors = os::Fd::checked(
      open((plan.folder / kErrorsFile).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), doing);
  plan.errors = errors.get();
  (void)std::signal(SIGCHLD, SIG_DFL);  // An ignored SIGCHLD would discard the child's status.
  os::ChildProcess child(plan, doing);
  Observation seen;
  Clock::time_point step_began = Clock::now();
  for (;;) {
    seen.wait_status = child.wait_status();
    for (const json& event : json_lines(events)) seen.events.update(event);
    const std::string name = seen.events.value("step", "");
    const Step step = name == "launch" ? Step::kLaunch : name == "build" ? Step::kBuild : Step::kSetUp;
    const Clock::time_point now = Clock::now();
    if (std::exchange(seen.step, step) != step) step_began = now;
    seen.in_step = now - step_began;
    const bool overdue =
        now >= limits.deadline ||
        (step != Step::kSetUp && seen.in_step >= (step == Step::kBuild ? limits.build : limits.launch));
    if (seen.wait_status || overdue || enough()) return seen;
    std::this_thread::sleep_for(std::clamp<Duration>(seen.in_step / 20, std::chrono::milliseconds(5),
                                                     std::chrono::milliseconds(100)));
  }
}

std::string last_error_line(const Path& folder) {
  const std::string errors = read_start(folder / kErrorsFile);
  const std::vector<std::string_view> lines = lines_of(errors);
  std::string_view line = lines.empty() ? "it ended without a word" : lines.back();
  for (const std::string_view ours : {"bulkhead: ", "bulkhead-runner: "}) {
    if (line.starts_with(ours)) line.remove_prefix(ours.size());
  }
  return std::string(line);
}

std::string failed_call_in(const Observation& seen) {
  const int status = seen.events.at("status");
  const std::string name = report::status_name(status);
  return fmt::format("{} gave {}", seen.events.at("call").get<std::string>(),
                     name.empty() ? std::to_string(status) : name);
}

void set_result(Trial& trial, const Observation& seen, const Path& folder) {
  for (const json& report : json_lines(folder / kReportsFile)) {
    const std::string kind = report.value("kind", "");
    if (kind != "fault" && kind != "overflow" && kind != "bad-access") continue;
    trial.result = kind == "fault" ? Result::kFaulted : Result::kOverflowed;
    trial.detail = report.value("what", "");
    return;
  }
  if (seen.events.contains("done")) {
    trial.result = Result::kRan;
  } else if (seen.events.contains("call")) {
    const std::string call = seen.events.at("call");

    trial.result =
        seen.step == Step::kLaunch && call != "clEnqueueNDRangeKernel" ? Result::kFaulted : Result::kRefused;
    trial.detail = failed_call_in(seen);
  } else if (!seen.wait_status) {
    trial.result = Result::kStopped;
  } else if (WIFSIGNALED(*seen.wait_status)) {
    trial.detail = fmt::format("its process ended with signal {}", WTERMSIG(*seen.wait_status));
  } else {
    trial.detail = last_error_line(folder);
  }
}

report::Finding::Side side_in(const json& line) {
  return {
      {line.value("file", ""), line.value("line", 0UL), line.value("column", 0UL), line.value("source", "")},
      line.value("access", ""),
      line.value("argument", ""),
      line.value("work_item", state::Range()),
      line.value("work_group", state::Range())};
}

report::Report bad_access_in(const json& line) {
  report::Finding finding{
      .defect = report::defect_named(line.value("defect", "")).value_or(report::Defect::kOutOfBounds),
      .one = side_in(line),
      .memory = line.value("memory", ""),
      .object_size = line.value("length", 0UL) * line.value("element_size", 0UL),
      .element_size = line.value("element_size", 0UL)};
  if (line.contains("other")) finding.other = side_in(line.at("other"));
  if (line.contains("index")) finding.index = line.at("index").get<std::int64_t>();
  return {.what = line.value("what", ""), .finding = std::move(finding), .hint = line.value("hint", "")};
}

void read_checks(Trial& trial, const Path& folder) {
  for (const json& report : json_lines(folder / kReportsFile)) {
    if (report.value("kind", "") == "bad-access" || report.value("kind", "") == "race")
      trial.bad_accesses.push_back(bad_access_in(report));
    if (report.value("kind", "") == "unchecked") trial.unchecked = report.value("what", "");
  }
  const std::string errors = read_start(folder / kErrorsFile);
  for (const std::string_view line : lines_of(errors)) {
    if (trial.driver_said.empty() && !line.starts_with("bulkhead") && !line.starts_with(' '))
      trial.driver_said = line;
  }
}

Trial to_trial(const Observation& seen, const Path& folder) {
  Trial trial;
  trial.step = seen.step;
  trial.took = Duration(seen.events.value("nanoseconds", seen.in_step.count()));
  trial.build_log = seen.events.value("log", "");
  trial.checksums = seen.events.value("checksums", trial.checksums);
  trial.local = seen.events.value("local", trial.local);
  for (const json& parameter : seen.events.value("parameters", json::array())) {
    trial.parameters.push_back({parameter.at(0), parameter.at(1)});
  }
  trial.local_memory = seen.events.value("local_memory", trial.local_memory);
  set_result(trial, seen, folder);
  read_checks(trial, folder);
  if (os::Fd outputs(open((folder / kOutputsFile).c_str(), O_RDONLY | O_CLOEXEC));
      outputs && trial.result == Result::kRan)
    trial.outputs = std::make_shared<os::Fd>(std::move(outputs));
  return trial;
}

os::ChildProcess::Command plan_under_bulkhead(const Tools& tools, const Path& folder,
                                              const std::vector<std::string>& task, const DeviceRun& run) {
  os::ChildProcess::Command plan{.arguments = {tools.bulkhead, "run", "--", tools.runner, kEventsFile},
                                 .folder = folder,
                                 .output = run.keeps_stdout ? STDOUT_FILENO : -1};
  plan.arguments.insert(plan.arguments.begin() + 2, run.flags.begin(), run.flags.end());
  plan.arguments.insert(plan.arguments.end(), task.begin(), task.end());
  plan.environment = trial_environment(
      {"BULKHEAD_REPORT=" + (folder / kReportsFile).string(), "BULKHEAD_RECOVER=off",
       "BULKHEAD_NO_CAPSULES=1",
       // The cache knows the source of binaries.
       run.checks >= Checks::kBounds ? "BULKHEAD_NO_CACHE=0" : "BULKHEAD_NO_CACHE=1",
       std::array{"BULKHEAD_CHECK=0", "BULKHEAD_CHECK=1", "BULKHEAD_CHECK=bounds", "BULKHEAD_CHECK=race"}.at(
           static_cast<std::size_t>(run.checks))});
  return plan;
}

os::Fd memory_file() {
  return os::Fd::checked(memfd_create("capsule", MFD_CLOEXEC), "cannot make a file in memory");
}

// For the runner's tasks that take no capsule, and answer with an event of the task's name.
json ask_runner(const Tools& tools, const std::string& task, const DeviceRun& run,
                Clock::time_point deadline) {
  const ScratchFolder folder;
  const os::Fd nothing = memory_file();
  os::ChildProcess::Command plan = plan_under_bulkhead(tools, folder.path(), {task}, run);
  plan.input = nothing.get();
  const Observation seen = observe(std::move(plan), {deadline}, [] { return false; });
  if (seen.events.contains(task)) return seen.events.at(task);
  throw std::runtime_error(seen.wait_status ? last_error_line(folder.path())
                                            : "looking at the " + task + " took too long");
}

}  // namespace

std::string rounded(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  return seconds < 1 ? fmt::format("{:.3g} ms", std::min(seconds * 1000, 999.0))
                     : fmt::format("{:.1f} s", seconds);
}

std::string describe(const Trial& trial) {
  const char* const step = trial.step == Step::kLaunch  ? "the launch"
                           : trial.step == Step::kBuild ? "the build"
                                                        : "the set-up";
  switch (trial.result) {
    case Result::kRan:
      return fmt::format("{} finished in {}", step, rounded(trial.took));
    case Result::kFaulted:
      return fmt::format("{} failed: {}", step, trial.detail);
    case Result::kOverflowed:
      return trial.detail;
    case Result::kStopped:
      return fmt::format("{} had not finished after {}", step, rounded(trial.took));
    case Result::kRefused:
      break;
  }
  for (const std::string_view line : lines_of(trial.build_log)) {
    if (contains(line, "error")) return fmt::format("it did not build: {}", line);
  }
  return "it could not run: " + trial.detail;
}

std::vector<capsule::Device> list_devices(const Tools& tools, Clock::time_point deadline) {
  std::vector<capsule::Device> devices;
  for (const json& device : ask_runner(tools, "devices", {}, deadline))
    devices.push_back({device.at(0), device.at(1), device.at(2)});
  return devices;
}

Loader examine_loader(const Tools& tools, Clock::time_point deadline) {
  const json loader = ask_runner(tools, "loader", {.flags = {"--driver", "/dev/null"}}, deadline);
  return {loader.at(0), loader.at(1), loader.at(2)};
}

SelfTest run_self_test(const Tools& tools, const std::string& name, const std::vector<std::string>& flags,
                       Clock::time_point deadline) {
  const ScratchFolder folder;
  const os::Fd nothing = memory_file();
  os::ChildProcess::Command plan =
      plan_under_bulkhead(tools, folder.path(), {"self-test", name}, {.flags = flags});
  plan.input = nothing.get();
  const Observation seen = observe(std::move(plan), {deadline}, [] { return false; });
  SelfTest test;
  if (seen.events.contains("wrong")) {
    test.failure = seen.events.at("wrong");
  } else if (seen.events.contains("call")) {
    test.failure = failed_call_in(seen);
  } else {
    test.failure = seen.wait_status ? last_error_line(folder.path()) : "it did not end in time";
  }
  if (const std::vector<json> reports = json_lines(folder.path() / kReportsFile); !reports.empty()) {
    test.kind = reports.front().value("kind", "");
    test.what = reports.front().value("what", "");
    test.line = reports.front().value("line", 0UL);
  }
  return test;
}

PreparedCapsule::PreparedCapsule(Tools tools, const capsule::Capsule& capsule)
    : tools_(std::move(tools)), program_(capsule.program), file_(memory_file()) {
  capsule::write(capsule, file_.get());
}

Trial PreparedCapsule::run_on_device(const DeviceRun& run, const Limits& limits) const {
  const ScratchFolder folder;
  unpack_headers(program_, folder.path());
  os::ChildProcess::Command plan =
      plan_under_bulkhead(tools_, folder.path(), {"run", std::to_string(run.device)}, run);
  if (run.keeps_outputs) plan.arguments.emplace_back(kOutputsFile);
  plan.input = file_.get();
  return to_trial(observe(std::move(plan), limits, [] { return false; }), folder.path());
}

std::optional<Trial> PreparedCapsule::run_on_oclgrind(const std::vector<std::string>& flags,
                                                      const Limits& limits, const LogTest& enough,
                                                      bool keeps_outputs) const {
  const ScratchFolder folder;
  unpack_headers(program_, folder.path());
  os::ChildProcess::Command plan{.arguments = {"oclgrind", "--log", kLogFile},
                                 .environment = trial_environment({}),
                                 .folder = folder.path(),
                                 .input = file_.get()};
  plan.arguments.insert(plan.arguments.end(), flags.begin(), flags.end());
  plan.arguments.insert(plan.arguments.end(), {tools_.runner, kEventsFile, "inspect", "0"});
  if (keeps_outputs) plan.arguments.emplace_back(kOutputsFile);
  const auto log = [&] { return read_start(folder.path() / kLogFile); };
  try {
    Trial trial = to_trial(observe(std::move(plan), limits, [&] { return enough(log()); }), folder.path());
    trial.log = log();
    return trial;
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) return std::nullopt;
    throw;
  }
}

}  // namespace bulkhead::diagnosis
