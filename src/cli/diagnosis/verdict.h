#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capsule/capsule.h"
#include "cli/diagnosis/inspection.h"
#include "cli/diagnosis/memory_needs.h"
#include "cli/diagnosis/outputs.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::diagnosis {

enum class Verdict : std::uint8_t {
  kKernelBug,
  kDriverBug,
  kTooSlow,
  kNotReproducible,
  kInconclusive,
  kOutputsDiffer,
  kOutputsAgree
};

// The value of "verdict" in JSON.
std::string_view name(Verdict verdict);

// A launch counts as hung only after this long, so that a driver that compiles at the first launch is not
// blamed.
inline constexpr Duration kShortestHang = std::chrono::seconds(5);

struct DeviceTrials {
  capsule::Device device;
  std::vector<Trial> trials;  // At least one.
};

// The results of all checks and trials, from which judge() reaches a verdict.
struct Evidence {
  Inspection inspection;                 // Empty for a build.
  std::optional<DeviceTrials> original;  // Absent if that device is not here.
  std::vector<DeviceTrials> others;
  std::string checked_on;  // The device that ran the launch with bounds checks to its end, if one did.
  MemoryNeeds memory;
  bool may_wait_for_others = false;     // Work-items that wait for each other may hang on any correct driver.
  std::vector<Comparison> comparisons;  // Only for a launch that did not fault.
};

struct Judgement {
  Verdict verdict = Verdict::kInconclusive;
  std::string summary;  // One clause.
};

// Always inconclusive if the capsule omits contents, because the runs then had other input than the program.
Judgement judge(const capsule::Capsule& capsule, const Evidence& evidence);

}  // namespace bulkhead::diagnosis
