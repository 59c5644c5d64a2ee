#include <fmt/format.h>
#include <cstddef>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <chrono>
#include <memory>
#include <optional>
#include <utility>
#include "base/os/fd.h"
#include "base/report/report.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"
#include "cli/commands/capsules.h"
#include "cli/commands/command.h"
#include "cli/commands/output_file.h"
#include "cli/diagnosis/adapt.h"
#include "cli/diagnosis/arguments.h"
#include "cli/diagnosis/declaration.h"
#include "cli/diagnosis/explain.h"
#include "cli/diagnosis/text.h"
#include "cli/diagnosis/trial.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::cli {
namespace {

std::size_t device_for_replay(const std::vector<capsule::Device>& devices, const capsule::Device& original,
                              bool selected) {
  if (const auto found = diagnosis::find_device(devices, original)) return *found;
  if (devices.empty()) throw std::runtime_error("there is no device to run it on; see `bulkhead devices`");
  if (selected) return 0;
  throw std::runtime_error(
      fmt::format("the original device, {}, is not here; choose another with --select", original.name));
}

// Sets `outputs` if --save wants them and the launch runs to its end.
int replay(const Arguments& arguments, const diagnosis::Tools& tools, capsule::Capsule capsule,
           std::shared_ptr<const os::Fd>& outputs) {
  const std::vector<capsule::Device> devices =
      diagnosis::list_devices(tools, diagnosis::Clock::time_point::max());
  const std::size_t device = device_for_replay(devices, capsule.device, !arguments.settings.select.empty());
  if (devices[device].platform != capsule.device.platform) diagnosis::drop_vendor_options(capsule.program);

  diagnosis::Limits limits;
  if (arguments.settings.timeout) {
    limits.launch = *arguments.settings.timeout;
  } else if (capsule.time_limit) {
    (capsule.launch ? limits.launch : limits.build) = *capsule.time_limit;
  }
  if (arguments.settings.build_timeout) limits.build = *arguments.settings.build_timeout;
  // Checks keep a fix from passing when it only turns a crash into a silent overrun.
  const bool is_checked = arguments.has("--source") || capsule.reason == capsule::Reason::kOverflow;
  const diagnosis::PreparedCapsule prepared(tools, capsule);
  diagnosis::Trial trial =
      prepared.run_on_device({device,
                              is_checked ? diagnosis::Checks::kGuardZones : diagnosis::Checks::kNone,
                              true,
                              {},
                              arguments.has("--save")},
                             limits);
  outputs = trial.outputs;
  if (is_checked && trial.result == diagnosis::Result::kRan && capsule.launch) {
    diagnosis::Trial checked = prepared.run_on_device({device, diagnosis::Checks::kBounds}, limits);
    if (!checked.unchecked.empty()) report::say(checked.unchecked);
    if (!checked.bad_accesses.empty()) trial = std::move(checked);
  }

  const bool passed = trial.result == diagnosis::Result::kRan;
  std::string text = report::escaped(fmt::format("{} on {}: {}", passed ? "passed" : "failed",
                                                 devices[device].name, diagnosis::describe(trial))) +
                     '\n';
  if (const auto omission = capsule::omission_in(capsule))
    text += report::escaped(capsule::warning_about(*omission)) +
            (passed ? ", and a pass clears nothing\n" : "\n");
  for (const std::string_view line : diagnosis::lines_of(trial.build_log))
    text += report::escaped(line) + '\n';
  for (std::size_t index = 0; passed && index < trial.checksums.size(); ++index) {
    text += fmt::format("buffer {}: checksum {:016x}\n", index, trial.checksums[index]);
  }
  print(text);
  return passed ? 0 : 1;
}

int replay_capsule(const Arguments& arguments) {
  const capsule::Capsule capsule = chosen_capsule(arguments);
  const diagnosis::Tools tools = diagnosis_tools();
  std::shared_ptr<const os::Fd> file_of_outputs;
  if (!arguments.has("--save")) return replay(arguments, tools, capsule, file_of_outputs);

  if (!capsule.launch)
    throw std::runtime_error("--save has nothing to save, since this capsule holds a build and no launch");
  OutputFile file("--save", arguments.get("--save").value());
  const auto save = [&] {
    constexpr std::chrono::minutes kTimeToReadSource{1};
    const checks::Kernel kernel =
        diagnosis::declaration_of_kernel(tools, capsule, diagnosis::Clock::now() + kTimeToReadSource);
    std::optional<diagnosis::Outputs> outputs;
    // What a launch makes of zeros must not pass for the program's results.
    if (file_of_outputs && !capsule::omission_in(capsule)) outputs.emplace(capsule, *file_of_outputs);
    file.write([&](int fd) { diagnosis::write_npz(fd, capsule, kernel, outputs ? &*outputs : nullptr); });
    if (!outputs) report::say("--save has the arguments only as they were before the launch");
  };
  int status = 0;
  try {
    status = replay(arguments, tools, capsule, file_of_outputs);
  } catch (const std::runtime_error&) {
    save();  // The inputs need no device.
    throw;
  }
  save();
  return status;
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .summary = "Run a capsule's kernel, or your fix for it, on the saved inputs.",
          .options = {{"capsule", "CAPSULE",
                       "The .capsule file that a fault's report names. Default: the latest."},
                      {"--save", "FILE",
                       "Write each argument, before and after the launch, to this .npz file for NumPy."},
                      source_option()},
          .settings = {"capsule-dir", "driver", "select", "timeout", "build-timeout"},
          .run = replay_capsule};
}

}  // namespace bulkhead::cli
