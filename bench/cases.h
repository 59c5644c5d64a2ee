#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bulkhead::bench {

// The quick cases run by default, and the others by their own or their group's name.
enum class Group : std::uint8_t { kQuick, kSweeps, kFeatures, kPrograms, kApplications };

// A program that others wrote. It is given to `bulkhead run` as a user would give it, and timed from start to
// end.
struct OutsideProgram {
  struct Setup {
    bool is_on_cpu = false;
    std::string python;  // One that can import conformance.applications and all that they need.
    double scale = 1;
    std::string folder;  // Its working directory.
  };

  std::vector<std::string> command;
  std::string sign_of_success;   // On its stdout.
  std::string figure = "run";    // Only those of this name count towards the mean of the programs.
  bool records_figures = false;  // It prints the lines of record(), and only those count.
};

// A plain OpenCL program that calls record() for each of its figures. Every run is a new process.
struct Case {
  std::string name;
  void (*run)() = nullptr;
  Group group = Group::kQuick;
  std::vector<std::string> flags = {};  // For `bulkhead run`.
  void (*baseline)() = nullptr;         // What runs directly, where `run` cannot.
  std::function<OutsideProgram(const OutsideProgram::Setup&)> outside = {};  // In place of `run`.
};

std::vector<Case> all_cases();
std::vector<Case> launch_cases();
std::vector<Case> transfer_cases();
std::vector<Case> lifecycle_cases();
std::vector<Case> lease_cases();
std::vector<Case> region_cases();
std::vector<Case> host_memory_cases();
std::vector<Case> event_cases();
std::vector<Case> build_cases();
std::vector<Case> loop_cases();
std::vector<Case> program_cases();

// Lower is better in every unit: "s", "bytes" or "cores".
void record(const std::string& figure, double value, const char* unit = "s");
// As in "4KiB", for the name of a figure.
std::string size_name(std::size_t bytes);

// Seconds on a clock that all processes share.
double now();
double seconds_since_process_start();
// Tells a new process when it was started.
inline constexpr const char* kStartVariable = "BENCH_STARTED_AT";
// Set if the device is a CPU.
inline constexpr const char* kOnCpuVariable = "BENCH_ON_CPU";

double median(std::vector<double> values);
double seconds_of(const std::function<void()>& work);

// Repeats `sample` for a quarter of a second, at least five times, after one run that is not counted.
double median_sample(const std::function<double()>& sample);
double median_seconds(const std::function<void()>& work);
// For work with rare long rounds, such as checkpoints, which a median would hide. It too leaves out one run.
double mean_seconds(const std::function<void()>& work, double duration = 0.5);

}  // namespace bulkhead::bench
