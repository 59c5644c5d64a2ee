#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::settings {

using Duration = std::chrono::nanoseconds;

enum class Recover : std::uint8_t { kAuto, kAlways, kOff };
enum class OnDivergence : std::uint8_t { kLose, kAccept };
enum class OnFault : std::uint8_t { kLose, kSkip, kRetry };

// The checks that --check turns on.
struct Checks {
  bool guard_zones = false;
  bool bounds = false;  // init, race and nan build on the bounds checks, so they turn this on too.
  bool sync = false;
  bool init = false;
  bool race = false;
  bool nan = false;

  bool any() const { return guard_zones || sync; }
  bool operator==(const Checks&) const = default;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(guard_zones, bounds, sync, init, race, nan);
  }
};

// The Nth launch of a kernel in a process, counted from 1.
struct NthLaunch {
  std::string kernel;
  std::size_t number = 1;
};

// What --verify asks for.
struct Verify {
  bool is_on = false;
  std::optional<double> share;  // Of the launches, for an audit beside the program.
};

constexpr std::uint64_t kLargestPreemptibleJob = 0xffffffff;

// The value of every setting. table.cpp has their names, defaults and help.
struct Settings {
  std::vector<std::string> drivers;
  bool device_usm = false;
  std::optional<Duration> timeout;
  std::optional<Duration> build_timeout;
  Duration probe_timeout{};
  std::string report;
  std::string trace;
  std::optional<int> error_exitcode;
  std::vector<std::string> fail_on;  // Kinds of report; empty for all.
  std::string suppress;
  std::optional<bool> summary;  // A notebook counts for bulkhead.summary() unless this is false.
  bool copy_back = false;

  std::size_t devices = 0;  // Zero when the job takes no lease of its own.
  std::optional<Duration> wait;
  std::size_t slots = 0;
  std::vector<std::string> select;
  bool turns = false;
  std::vector<std::string> driver_locks;
  std::string lease_dir;
  bool preemptible = false;
  bool suspend_on_stop = false;

  std::size_t max_live_contexts = 0;
  bool leaks = false;
  std::string cache_dir;  // Empty for the XDG cache folder.
  std::size_t cache_size = 0;
  bool no_cache = false;
  bool no_early_start = false;

  Recover recover = Recover::kAuto;
  OnFault on_fault = OnFault::kLose;
  OnDivergence on_divergence = OnDivergence::kLose;
  std::optional<std::size_t> journal_budget;
  std::size_t restart = 0;
  bool failover = false;

  Checks check;  // As the process began. checks() has those that are on now.
  std::vector<std::string> check_kernels;
  std::vector<NthLaunch> capture;
  std::string capsule_dir;  // Empty for the XDG state folder.
  bool no_capsules = false;

  Verify verify;
  std::string verify_on;
  std::size_t verify_ulps = 0;

  // What `bulkhead run` hands down to the processes below it.
  std::string saved_icd_vendors;
  std::vector<std::string> saved_icd_filenames;
  std::vector<std::string> outer_reports;
  std::vector<std::string> inboxes;
  std::uint64_t notebook = 0;
  std::string outer_trace;
  std::vector<std::string> listeners;
  std::vector<std::string> coverage_listeners;
  std::string job;
  std::vector<std::string> job_devices;
  std::uint64_t preemptible_job = 0;
  std::vector<std::string> summary_listeners;
  std::string leak_listener;
  std::string start_note;
  std::vector<std::string> warned_variables;

  // Whether that process counts for a summary.
  bool is_summing(std::uint64_t pid) const {
    return !summary_listeners.empty() || summary.value_or(notebook == pid);
  }
};

// This process's settings, read once from its BULKHEAD_* variables. They are never destroyed.
// For a bad value, throws std::runtime_error with the cause and the cure in one line.
const Settings& current();

// The checks that are on in this process. bulkhead.checking() changes them while it runs.
const Checks& checks();
void set_checks(const Checks& wanted);

// The driver libraries to load. They are those of --driver, or else those that the program would have seen
// without Bulkhead, in the loader's order. Bulkhead itself is never among them.
std::vector<std::string> real_drivers(const Settings& settings);

// As users write it: "1.5s", "10m".
std::string to_text(Duration duration);

// As users write it: "512 B", "3.8 MiB".
std::string size_text(std::uint64_t bytes);

}  // namespace bulkhead::settings
