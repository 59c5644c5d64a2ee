#include "base/settings/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>

#include "base/os/text.h"
#include "base/os/toggles.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"

namespace bulkhead::settings {
namespace {

template <auto kMember, auto kParse>
constexpr Type value(std::string_view placeholder) {
  return {placeholder, [](Settings& settings, std::string_view text) { settings.*kMember = kParse(text); }};
}

template <auto kMember>
constexpr Type toggle() {
  return value<kMember, parse_switch>("");
}

template <auto kMember, std::size_t kLeast, std::size_t kMost>
constexpr Type count(std::string_view placeholder) {
  return {placeholder, [](Settings& settings, std::string_view text) {
            settings.*kMember = parse_count(text, kLeast, kMost);
          }};
}

template <auto kMember>
constexpr Type path(std::string_view placeholder) {
  Type type = value<kMember, parse_path>(placeholder);
  type.is_path = true;
  return type;
}

template <auto kMember, char kSeparator>
constexpr Type list(std::string_view placeholder) {
  return {placeholder,
          [](Settings& settings, std::string_view text) { settings.*kMember = os::split(text, kSeparator); },
          kSeparator};
}

// A list that is read as a whole.
template <auto kMember, auto kParse>
constexpr Type parsed_list(std::string_view placeholder) {
  Type type = value<kMember, kParse>(placeholder);
  type.separator = ',';
  return type;
}

using S = Settings;

constexpr std::array kTable{
    Setting{"Containment", "driver", list<&S::drivers, ':'>("LIBRARY"), "",
            "Use this driver library, or the one that this .icd file names, in place of those that the "
            "loader would find."},
    Setting{"Containment", "device-usm", toggle<&S::device_usm>(), "",
            "Offer unified shared memory on a GPU, which has only device allocations. SYCL programs get it "
            "anyway."},
    Setting{"Containment", "timeout", value<&S::timeout, parse_deadline_or_off>("DURATION"), "off",
            "Lose a context when one of its commands runs longer than this. Commands that run side by side "
            "share the time."},
    Setting{"Containment", "build-timeout", value<&S::build_timeout, parse_deadline_or_off>("DURATION"),
            "off", "Fail a build that takes longer than this."},
    Setting{"Containment", "probe-timeout", value<&S::probe_timeout, parse_deadline>("DURATION"), "10s",
            "Skip a driver that takes longer than this to list its devices."},
    Setting{"Containment", "copy-back", toggle<&S::copy_back>(), "",
            "On a discrete GPU too, let the program use host pointers, open maps and SVM in place, as it can "
            "on a CPU."},

    Setting{"Reports", "report", path<&S::report>("FILE"), "",
            "Append each report to this file as JSON Lines."},
    Setting{"Reports", "trace", path<&S::trace>("FILE"), "",
            "Write a timeline of calls, transfers, kernels, faults and recoveries, which Perfetto opens."},
    Setting{"Reports", "summary", toggle<&S::summary>(), "",
            "At the end, print each kernel's time, the bytes moved, the share of the run that was protected "
            "and the reports.",
            Scope::kWrapper},
    Setting{"Reports", "error-exitcode", count<&S::error_exitcode, 1, 255>("N"), "",
            "Exit with this status if the run had any report.", Scope::kWrapper},
    Setting{"Reports", "fail-on", list<&S::fail_on, ','>("KINDS"), "",
            "Count only reports of these kinds for --error-exitcode, which is then 1 unless it is given.",
            Scope::kWrapper},
    Setting{"Reports", "suppress", path<&S::suppress>("FILE"), "",
            "Silence the reports that this file names by kind, kernel or call site."},
    Setting{"Reports", "leaks", toggle<&S::leaks>(), "",
            "At exit, report the objects that were never released, by the call stack that made them."},

    Setting{
        "Recovery", "recover", value<&S::recover, parse_recover>("auto|always|off"), "auto",
        "Journal contexts so that they survive their worker: when it is cheap, at any cost, or never. With "
        "--capture, or --on-fault skip or retry, the default is always."},
    Setting{"Recovery", "on-fault", value<&S::on_fault, parse_on_fault>("lose|skip|retry"), "lose",
            "After a launch faults: lose the context, go on without the launch, or accept a clean replay."},
    Setting{"Recovery", "on-divergence", value<&S::on_divergence, parse_on_divergence>("lose|accept"), "lose",
            "When a replay contradicts what the program has read: lose the context, or go on with the new "
            "results."},
    Setting{"Recovery", "journal-budget", value<&S::journal_budget, parse_size>("SIZE"), "",
            "The most memory that a context's journal and checkpoints may take; the rest goes to disk. "
            "Without it, they "
            "take a share of what the job has to spare."},
    Setting{"Recovery", "failover", toggle<&S::failover>(), "",
            "When a device has vanished or keeps failing, recover on another of the same model."},
    Setting{"Recovery", "restart", count<&S::restart, 0, 1000000>("N"), "",
            "Rerun the program up to N times, each time that it fails after a fault or a time-out.",
            Scope::kWrapper},

    Setting{
        "Diagnosis", "check", parsed_list<&S::check, parse_checks>(""), "",
        "Put guard zones around buffers, and report a kernel that writes into one. --check=LIST finds "
        "more: bounds (bad accesses), sync (missing waits), init (unwritten buffers), race, nan, or all."},
    Setting{"Diagnosis", "check-kernels", list<&S::check_kernels, ','>("PATTERN"), "",
            "Write checks only into kernels whose names match, with * and ? as in a shell. Without --check, "
            "it implies --check=bounds."},
    Setting{"Diagnosis", "capture", parsed_list<&S::capture, parse_launches>("KERNEL[:N]"), "",
            "Save a capsule of that kernel's Nth launch in each process, by default its first."},
    Setting{"Diagnosis", "capsule-dir", path<&S::capsule_dir>("FOLDER"), "",
            "Keep capsules here, in place of $XDG_STATE_HOME/bulkhead/capsules or "
            "~/.local/state/bulkhead/capsules."},
    Setting{"Diagnosis", "no-capsules", toggle<&S::no_capsules>(), "",
            "Save no capsules, so that a kernel's source and data never reach the disk through them."},

    Setting{"Sharing devices", "devices", count<&S::devices, 1, 256>("N"), "",
            "Wait for N free devices, hold them for the whole run, and show the program only those.",
            Scope::kWrapper},
    Setting{"Sharing devices", "slots", count<&S::slots, 1, 256>("K"), "",
            "With --devices, let up to K such jobs share a device, least loaded first.", Scope::kWrapper},
    Setting{"Sharing devices", "wait", value<&S::wait, parse_duration>("DURATION"), "",
            "Wait at most this long for a device. Without it, --devices and --turns wait for ever, and a "
            "context on a device that another job holds fails at once."},
    Setting{"Sharing devices", "select", list<&S::select, ','>("WHICH"), "",
            "Use only devices of this type (cpu, gpu, accelerator, custom), with this id, or with this text "
            "in their name."},
    Setting{
        "Sharing devices", "preemptible", toggle<&S::preemptible>(), "",
        "Suspend the job while an ordinary job with --devices needs its device, and resume it afterwards.",
        Scope::kWrapper},
    Setting{"Sharing devices", "suspend-on-stop", toggle<&S::suspend_on_stop>(), "",
            "Free the job's devices when Ctrl-Z or a scheduler stops it, and take them back when it is "
            "continued.",
            Scope::kWrapper},
    Setting{"Sharing devices", "turns", toggle<&S::turns>(), "",
            "Take turns with other programs on drivers that admit one process at a time."},
    Setting{"Sharing devices", "driver-lock", list<&S::driver_locks, ':'>("FILE"), "/var/lock/opencl",
            "A driver's own lock file. Its state is shown when a probe hangs, and --turns removes one that a "
            "dead worker left."},
    Setting{"Sharing devices", "lease-dir", path<&S::lease_dir>("FOLDER"), "/dev/shm/bulkhead",
            "The node-local folder in which the jobs that share devices keep their leases."},

    Setting{"Reuse", "max-live-contexts", count<&S::max_live_contexts, 1, 4096>("N"), "8",
            "Past this many contexts with a worker, park the idle one used longest ago. Past four times as "
            "many, contexts share workers."},
    Setting{"Reuse", "cache-dir", path<&S::cache_dir>("FOLDER"), "",
            "Keep built programs here, in place of $XDG_CACHE_HOME/bulkhead or ~/.cache/bulkhead."},
    Setting{"Reuse", "cache-size", value<&S::cache_size, parse_size>("SIZE"), "1GiB",
            "The disk space that built programs may take."},
    Setting{"Reuse", "no-cache", toggle<&S::no_cache>(), "", "Neither read nor write the program cache."},
    Setting{
        "Reuse", "no-early-start", toggle<&S::no_early_start>(), "",
        "Load drivers only at the first OpenCL call, even for a command that used OpenCL on its last run."},

    Setting{"", "saved-icd-vendors", path<&S::saved_icd_vendors>("PATH"), "",
            "What OCL_ICD_VENDORS was before it named Bulkhead.", Scope::kInternal},
    Setting{"", "saved-icd-filenames", list<&S::saved_icd_filenames, ':'>("LIBRARY"), "",
            "What OCL_ICD_FILENAMES was before it was unset.", Scope::kInternal},
    Setting{"", "outer-reports", list<&S::outer_reports, '\n'>("FILE"), "",
            "The report files of enclosing runs.", Scope::kInternal},
    Setting{"", "inboxes", list<&S::inboxes, '\n'>("FILE"), "",
            "The files from which programs that enabled Bulkhead themselves read their reports.",
            Scope::kInternal},
    Setting{"", "outer-trace", path<&S::outer_trace>("FILE"), "",
            "The trace that an enclosing run has started.", Scope::kInternal},
    Setting{"", "listeners", list<&S::listeners, ','>("ADDRESS"), "",
            "The enclosing runs that count reports, for --error-exitcode and --restart.", Scope::kInternal},
    Setting{"", "job", value<&S::job, parse_path>("IDENTITY"), "",
            "Whose lease an enclosing --devices holds.", Scope::kInternal},
    Setting{"", "job-devices", list<&S::job_devices, ','>("ID"), "",
            "The ids of the devices that it began with.", Scope::kInternal},
    Setting{"", "preemptible-job", count<&S::preemptible_job, 1, kLargestPreemptibleJob>("N"), "",
            "Marks the leases of an enclosing --preemptible.", Scope::kInternal},
    Setting{"", "summary-listeners", list<&S::summary_listeners, ','>("ADDRESS"), "",
            "The enclosing runs that print a summary.", Scope::kInternal},
    Setting{"", "start-note", value<&S::start_note, parse_path>("TEXT"), "",
            "How and when a process was started, and who has workers ready for it.", Scope::kInternal},
};

// Only `bulkhead run` acts on these variables. Ignoring one could let a job run without the device lease that
// it asked for.
void refuse_wrapper_variables() {
  for (const Setting& setting : kTable) {
    if (setting.scope == Scope::kWrapper && !variable_value(setting.variable()).empty()) {
      throw std::runtime_error(fmt::format(
          "{} needs the wrapper; start the program with `bulkhead run`, or unset it", setting.variable()));
    }
  }
}

}  // namespace

std::string Setting::flag() const { return "--" + std::string(name); }

std::string Setting::variable() const {
  std::string result = "BULKHEAD_";
  for (const char letter : name) result += letter == '-' ? '_' : static_cast<char>(letter - 'a' + 'A');
  return result;
}

std::string Setting::full_help() const {
  std::string text(help);
  if (type.separator != '\0') text += " Repeatable.";
  if (!default_value.empty()) text += fmt::format(" Default: {}.", default_value);
  return text;
}

void Setting::store(Settings& settings, std::string_view text, const std::string& origin) const {
  try {
    type.store(settings, text);
  } catch (const std::invalid_argument& cure) {
    throw bad_value(origin, text, cure);
  }
}

std::span<const Setting> table() { return kTable; }

const Setting& named(std::string_view name) {
  return kTable.at(std::ranges::find(kTable, name, &Setting::name) - kTable.begin());
}

Settings from_environment() {
  os::read_toggles_off();  // To refuse a name that is not a toggle.
  Settings settings;
  for (const Setting& setting : kTable) {
    const std::string variable = setting.variable();
    std::string text = variable_value(variable);
    if (text.empty()) text = setting.default_value;
    if (!text.empty()) setting.store(settings, text, variable);
  }
  if (!settings.check_kernels.empty() && variable_value("BULKHEAD_CHECK").empty())
    settings.check = parse_checks("bounds");
  settings.no_early_start |= !os::is_on("early-start");
  if (!settings.fail_on.empty() && !settings.error_exitcode) settings.error_exitcode = 1;
  // Skipping, retrying and capturing a launch need the journal at every moment.
  if ((settings.on_fault != OnFault::kLose || !settings.capture.empty()) &&
      variable_value("BULKHEAD_RECOVER").empty())
    settings.recover = Recover::kAlways;
  return settings;
}

const Settings& current() {
  static const Settings* const settings = [] {
    refuse_wrapper_variables();
    return new Settings(from_environment());
  }();
  return *settings;
}

}  // namespace bulkhead::settings
