#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/fd.h"
#include "base/report/report.h"
#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/files.h"

// One run of a capsule, in a process of its own.
namespace bulkhead::diagnosis {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

enum class Step : std::uint8_t { kSetUp, kBuild, kLaunch };

enum class Result : std::uint8_t {
  kRan,
  kFaulted,
  kOverflowed,
  kStopped,  // By us, before it ended.
  kRefused,  // With an ordinary error, such as a build that fails.
};

struct Parameter {
  std::string name;
  std::string type;
};

// How one run of a capsule went, on a device or on Oclgrind.
struct Trial {
  Result result = Result::kRefused;
  Step step = Step::kSetUp;  // The last step that began.
  Duration took{};           // How long that step ran.
  std::string detail;        // The cause of a fault, an overflow or a refusal.
  std::string driver_said;   // Its first line on stderr.
  std::string build_log;
  std::vector<std::uint64_t> checksums;
  std::shared_ptr<const os::Fd> outputs;  // For compare_outputs(), if they were asked for and the launch ran.

  std::uint64_t local_memory = 0;  // That the device has for a work-group.

  // Under Checks::kBounds and Checks::kRaces only.
  std::vector<report::Report> bad_accesses;  // Each has a finding.
  std::string unchecked;                     // What ran without checks and why, if anything did.

  // From Oclgrind only.
  std::string log;
  std::vector<Parameter> parameters;
  state::Range local;
};

// A clause such as "the launch failed: the worker died of SIGSEGV".
std::string describe(const Trial& trial);

// Rounded for reading: "12 ms", "3.4 s".
std::string rounded(Duration duration);

// The programs that trials run.
struct Tools {
  Path bulkhead;
  Path runner;
};

// The devices that Bulkhead shows, under the settings in our environment. Throws if it cannot start.
std::vector<capsule::Device> list_devices(const Tools& tools, Clock::time_point deadline);

// The libOpenCL.so.1 that a program gets.
struct Loader {
  std::string path;
  std::string name;  // With its version; empty if it does not say.
  bool loads_bulkhead = false;
};

// Loads no real driver, unless libOpenCL.so.1 is itself a vendor's driver. Throws if the runner cannot start.
Loader examine_loader(const Tools& tools, Clock::time_point deadline);

// How long a trial and its steps may take.
struct Limits {
  Clock::time_point deadline = Clock::time_point::max();
  Duration build = Duration::max();
  Duration launch = Duration::max();
};

enum class Checks : std::uint8_t { kNone, kGuardZones, kBounds, kRaces };

// Where and how to run a capsule on a real device.
struct DeviceRun {
  std::size_t device = 0;  // Among those of list_devices().
  Checks checks = Checks::kNone;
  bool keeps_stdout = false;
  std::vector<std::string> flags;  // For `bulkhead run`.
  bool keeps_outputs = false;
};

// One of the runner's self-tests, on the first device that `flags` leave.
struct SelfTest {
  std::string failure;  // Empty if the program ran as it should.
  // Of Bulkhead's first report, if there was one.
  std::string kind;
  std::string what;
  std::size_t line = 0;
};

SelfTest run_self_test(const Tools& tools, const std::string& name, const std::vector<std::string>& flags,
                       Clock::time_point deadline);

// Runs one capsule any number of times, on devices or on Oclgrind.
class PreparedCapsule {
 public:
  PreparedCapsule(Tools tools, const capsule::Capsule& capsule);

  Trial run_on_device(const DeviceRun& run, const Limits& limits) const;

  // Stops early once `enough` accepts the log so far. Absent if Oclgrind is not installed.
  using LogTest = std::function<bool(const std::string&)>;
  std::optional<Trial> run_on_oclgrind(const std::vector<std::string>& flags, const Limits& limits,
                                       const LogTest& enough, bool keeps_outputs = false) const;

 private:
  Tools tools_;
  capsule::Program program_;
  os::Fd file_;
};

}  // namespace bulkhead::diagnosis
