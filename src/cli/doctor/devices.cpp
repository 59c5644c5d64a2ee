// Runs a test kernel on each device, through Bulkhead, as a program would.

#include <fmt/format.h>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/state/blob.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/trial.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/doctor.h"
#include "client/supervisor/gpu_modes.h"
#include "lease/device.h"
#include "lease/job.h"
#include "lease/lease.h"
#include "lease/record.h"

namespace bulkhead::doctor {
namespace {

constexpr std::uint32_t kTestItems = 4096;
constexpr int kProbeTimesPerTest = 3;  // A test loads the driver, builds and runs.

std::string test_data(std::uint32_t (*item)(std::uint32_t)) {
  std::vector<std::uint32_t> items(kTestItems);
  for (std::uint32_t index = 0; index < kTestItems; ++index) items[index] = item(index);
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(std::uint32_t)};
}

capsule::Capsule test_capsule() {
  constexpr const char* kSource =
      "kernel void bulkhead_doctor(global uint* v) { uint i = get_global_id(0); v[i] = v[i] * v[i] + i; }";
  capsule::Capsule test{.program = {capsule::make_unit(state::Recipe::Origin::kSource, kSource)},
                        .kernel = "bulkhead_doctor"};
  const auto data = state::Blob::of(test_data([](std::uint32_t i) { return i + 7; }));
  const state::Id buffer = test.add(state::BufferRecord{.size = data->size()}, data);
  test.launch = {.arguments = {{state::Argument::Form::kMemory, buffer}}, .global = state::Size3{kTestItems}};
  return test;
}

std::uint64_t expected_checksum() {
  return capsule::checksum_of(test_data([](std::uint32_t i) { return (i + 7) * (i + 7) + i; }));
}

// Why the device cannot be tested now, as a clause; nullopt if it is free.
std::optional<std::string> why_unavailable(const Node& node, const lease::Device& device) {
  for (const supervisor::Gpu& gpu : node.gpus.gpus) {
    if (gpu.uuid != device.uuid || gpu.mode == supervisor::ComputeMode::kShared) continue;
    if (gpu.mode == supervisor::ComputeMode::kProhibited) return "closed to all programs";
    if (!gpu.users.empty()) return fmt::format("in exclusive mode, and held by pid {}", gpu.users.front());
  }
  if (!node.leases) return std::nullopt;
  const std::optional<lease::Job> job = lease::Job::enclosing(node.settings);
  return lease::obstacle(*node.leases, {.purpose = lease::Purpose::kContext,
                                        .candidates = {device.resource()},
                                        .capacity = job ? job->capacity : lease::kUnlimited,
                                        .owner = job ? job->owner : lease::new_owner()});
}

}  // namespace

bool check_device(const Node& node, const DriverDevice& subject, Findings& findings) {
  if (subject.device.type != "cpu" && !subject.device.has_stable_id()) {
    findings.push_back(
        {"identity", Status::kWarning, subject.label(),
         "has no UUID or full PCI address, so jobs that are shown different devices of this model may "
         "take them for the same one",
         "let jobs read /sys; or show every job all devices, and let --devices choose"});
  }
  Finding& finding = findings.emplace_back(Finding{"device", Status::kProblem, subject.label()});
  if (const std::optional<std::string> reason = why_unavailable(node, subject.device)) {
    finding.status = Status::kWarning;
    finding.what = "was not tested: it is " + *reason;
    finding.cure = "ask again when it is free; `bulkhead devices` shows when";
    return false;
  }
  const diagnosis::Trial trial =
      diagnosis::PreparedCapsule(node.tools, test_capsule())
          .run_on_device({.flags = {"--driver", subject.library, "--select", subject.device.id}},
                         {diagnosis::Clock::now() + kProbeTimesPerTest * node.settings.probe_timeout});
  const std::string others = "keep jobs off it with --select, and have its driver and hardware looked at";
  if (trial.result != diagnosis::Result::kRan) {
    finding.what = "cannot run a test kernel: " + diagnosis::describe(trial);
    if (!trial.driver_said.empty()) finding.what += "; the driver said: " + trial.driver_said;
    finding.cure =
        trial.result == diagnosis::Result::kStopped
            ? "raise --probe-timeout if it is only busy; otherwise " + others
            : "ask again from a login shell, in case this service's limits are the cause; otherwise " +
                  others;
  } else if (trial.checksums != std::vector{expected_checksum()}) {
    finding.what = "ran a test kernel and gave wrong results";
    finding.cure = others;
  } else {
    finding.status = Status::kOk;
    finding.what = "built a test kernel, and ran it with the right results";
  }
  return finding.status == Status::kOk;
}

}  // namespace bulkhead::doctor
