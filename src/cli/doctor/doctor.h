#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/settings/settings.h"
#include "cli/diagnosis/trial.h"

// Checks a node for what would keep OpenCL jobs from running well on it.
namespace bulkhead::doctor {

// A problem stops jobs. A warning may slow them, or stop some.
enum class Status : std::uint8_t { kOk, kWarning, kProblem };

// The result of one check on one subject, and one line of the doctor's output.
struct Finding {
  std::string check;  // One of those in docs/reference/formats.md.
  Status status = Status::kOk;
  std::string subject;
  std::string what;  // A clause that follows the subject.
  std::string cure;  // Empty only for kOk.
};

using Findings = std::vector<Finding>;

// Self-tests kill a worker on each device, and have a kernel fault on each CPU.
enum class SelfTests : std::uint8_t { kNone, kWithoutGpuFault, kWithGpuFault };

// Runs all checks, writing only to a temporary folder, which it removes. It changes this process's
// environment to keep drivers in that folder, so call it before any other use of the supervisor. `library` is
// libbulkhead.so.
Findings examine_node(const settings::Settings& settings, const diagnosis::Tools& tools,
                      const std::filesystem::path& library, SelfTests self_tests);

}  // namespace bulkhead::doctor
