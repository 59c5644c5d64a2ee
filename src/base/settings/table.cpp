#include "base/settings/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <list>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/text.h"
#include "base/os/toggles.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"

namespace bulkhead::settings {
namespace {

std::atomic<const Checks*> changed_checks{nullptr};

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

// A comma-separated list that has a parser of its own.
template <auto kMember, auto kParse>
constexpr Type parsed_list(std::string_view placeholder) {
  Type type = value<kMember, kParse>(placeholder);
  type.separator = ',';
  return type;
}

constexpr Setting internal(std::string_view name, Type type) {
  return {.name = name, .type = type, .scope = Scope::kInternal};
}

using S = Settings;

constexpr std::array kTable{
    Setting{"Containment", "driver", list<&S::drivers, ':'>("LIBRARY"), "",
            "Use this driver in place of the installed ones."},
    Setting{"Containment", "device-usm", toggle<&S::device_usm>(), "",
            "Offer unified shared memory on a GPU, for device allocations only. SYCL programs get it without "
            "this flag."},
    Setting{"Containment", "timeout", value<&S::timeout, parse_deadline_or_off>("DURATION"), "off",
            "Stop a kernel or other OpenCL command that runs longer than this. Its context is lost. Commands "
            "that run side by side get more time."},
    Setting{"Containment", "build-timeout", value<&S::build_timeout, parse_deadline_or_off>("DURATION"),
            "off", "Fail a build that takes longer than this."},
    Setting{"Containment", "probe-timeout", value<&S::probe_timeout, parse_deadline>("DURATION"), "10s",
            "Skip a driver that takes longer than this to list its devices."},
    Setting{"Containment", "copy-back", toggle<&S::copy_back>(), "",
            "On a discrete GPU, let the program use host pointers and SVM without mapping them, as it can on "
            "a CPU."},

    Setting{"Reports", "report", path<&S::report>("FILE"), "",
            "Append each report to this file as JSON Lines."},
    Setting{"Reports", "trace", path<&S::trace>("FILE"), "",
            "Write a timeline of calls, transfers, kernels and faults. Perfetto can open it."},
    Setting{
        "Reports", "summary", toggle<&S::summary>(), "",
        "At the end, print where the time went: in kernels, builds and transfers, or with the device idle. "
        "It says what could be faster, and how much of the run was protected."},
    Setting{"Reports", "error-exitcode", count<&S::error_exitcode, 1, 255>("N"), "",
            "Exit with this status if the run had any report.", Scope::kWrapper},
    Setting{"Reports", "fail-on", list<&S::fail_on, ','>("KINDS"), "",
            "Fail the run only for reports of these kinds, such as fault, race or unchecked, and turn on the "
            "checks that find them. The status is 1 unless "
            "--error-exitcode is given.",
            Scope::kWrapper},
    Setting{"Reports", "suppress", path<&S::suppress>("FILE"), "",
            "Silence the reports that this file names by kind, kernel or call site."},
    Setting{"Reports", "leaks", toggle<&S::leaks>(), "",
            "When the program ends, report the objects that were never released, and where each was made."},

    Setting{"Recovery", "recover", value<&S::recover, parse_recover>("auto|always|off"), "auto",
            "Record each context's work, so that Bulkhead can rebuild the context if its worker dies. With "
            "auto, it stops recording while a program on a CPU mostly maps data or works in its own memory."},
    Setting{"Recovery", "on-fault", value<&S::on_fault, parse_on_fault>("lose|skip|retry"), "lose",
            "After a kernel faults, lose its context, skip that launch, or retry it. A retry can turn a "
            "crash into a wrong answer. Both skip and retry imply --recover=always."},
    Setting{"Recovery", "on-divergence", value<&S::on_divergence, parse_on_divergence>("lose|accept"), "lose",
            "If recovery gives results that differ from those the program has already read, lose the context "
            "or accept the new results."},
    Setting{"Recovery", "journal-budget", value<&S::journal_budget, parse_size>("SIZE"), "",
            "Limit the memory that each context uses for recovery. The rest goes to disk. The default is a "
            "share of the job's spare memory."},
    Setting{"Recovery", "failover", toggle<&S::failover>(), "",
            "When a device vanishes or keeps failing, recover on another of the same model."},
    Setting{"Recovery", "restart", count<&S::restart, 0, 1000000>("N"), "",
            "If the program fails after a fault or a time-out, run it again, up to N times.",
            Scope::kWrapper},

    Setting{"Diagnosis", "check", parsed_list<&S::check, parse_checks>(""), "",
            "Report kernels that write just outside a buffer. --check=LIST finds more: bounds (bad "
            "accesses), sync (missing waits), init (reads of unwritten memory), race, nan, or all."},
    Setting{"Diagnosis", "check-kernels", list<&S::check_kernels, ','>("PATTERN"), "",
            "Check only the kernels whose names match, such as blur*. Without --check, this implies "
            "--check=bounds."},
    Setting{"Diagnosis", "capture", parsed_list<&S::capture, parse_launches>("KERNEL[:N]"), "",
            "Save this kernel's Nth launch in each process as a capsule, a file that `bulkhead replay` can "
            "run. N is 1 unless given. This implies --recover=always."},
    Setting{"Diagnosis", "capsule-dir", path<&S::capsule_dir>("FOLDER"), "",
            "Keep capsules in this folder. The default is $XDG_STATE_HOME/bulkhead/capsules or "
            "~/.local/state/bulkhead/capsules."},
    Setting{"Diagnosis", "no-capsules", toggle<&S::no_capsules>(), "",
            "Save no capsules. They hold a kernel's source and data, which may be private."},

    Setting{
        "Verification", "verify", value<&S::verify, parse_verify>(""), "",
        "Run every launch again on another worker before the program sees its results, and repair those "
        "that differ. This implies --recover=always. --verify=1% audits that share of the launches beside "
        "the program, and only reports."},
    Setting{
        "Verification", "verify-on", value<&S::verify_on, parse_reference>("WHICH"), "",
        "Run every launch on this device too, and report each kernel's first launch whose outputs differ. "
        "Give what --select takes, part of a platform's or a driver's name, or a driver's library."},
    Setting{"Verification", "verify-ulps", count<&S::verify_ulps, 0, INT32_MAX>("N"), "256",
            "With --verify-on, let floating-point results differ by this many units in the last place."},

    Setting{"Sharing devices", "devices", count<&S::devices, 1, 256>("N"), "",
            "Wait for N free devices, hold them for the whole run, and show the program only those.",
            Scope::kWrapper},
    Setting{"Sharing devices", "slots", count<&S::slots, 1, 256>("K"), "",
            "With --devices, let up to K jobs share each device. A job gets the least loaded one.",
            Scope::kWrapper},
    Setting{"Sharing devices", "wait", value<&S::wait, parse_duration>("DURATION"), "",
            "Wait at most this long for a device. By default, --devices and --turns wait for ever, and other "
            "programs fail at once if a job holds their device."},
    Setting{"Sharing devices", "select", parsed_list<&S::select, parse_selectors>("WHICH"), "",
            "Use only the devices that match. Give a type (cpu, gpu, accelerator, custom), an id from "
            "`bulkhead devices`, or part of a name, such as 4090. An index such as 1 is an error."},
    Setting{"Sharing devices", "preemptible", toggle<&S::preemptible>(), "",
            "Suspend this job while an ordinary job with --devices needs its device.", Scope::kWrapper},
    Setting{"Sharing devices", "suspend-on-stop", toggle<&S::suspend_on_stop>(), "",
            "Free the job's devices while Ctrl-Z or a scheduler has stopped it.", Scope::kWrapper},
    Setting{"Sharing devices", "turns", toggle<&S::turns>(), "",
            "Take turns with other programs on a driver that admits only one process at a time."},
    Setting{"Sharing devices", "driver-lock", list<&S::driver_locks, ':'>("FILE"), "/var/lock/opencl",
            "Name a driver's own lock file. Bulkhead says who holds it if the driver hangs, and --turns "
            "removes it if a dead worker left it."},
    Setting{"Sharing devices", "lease-dir", path<&S::lease_dir>("FOLDER"), "/dev/shm/bulkhead",
            "Record who holds each device in this folder. It must be local to the node, and the same for all "
            "jobs."},

    Setting{"Reuse", "max-live-contexts", count<&S::max_live_contexts, 1, 4096>("N"), "8",
            "When more than N contexts on a device have a worker, park an idle one to free its worker. "
            "Beyond four times N, contexts share workers."},
    Setting{
        "Reuse", "cache-dir", path<&S::cache_dir>("FOLDER"), "",
        "Keep built programs in this folder. The default is $XDG_CACHE_HOME/bulkhead or ~/.cache/bulkhead."},
    Setting{"Reuse", "cache-size", value<&S::cache_size, parse_size>("SIZE"), "1GiB",
            "Limit the disk space for built programs."},
    Setting{"Reuse", "no-cache", toggle<&S::no_cache>(), "",
            "Do not read or write the cache of built programs."},
    Setting{"Reuse", "no-early-start", toggle<&S::no_early_start>(), "",
            "Load drivers only at the first OpenCL call. By default, they load at the start if the program "
            "used OpenCL on its last run."},

    // What OCL_ICD_VENDORS was before it named Bulkhead.
    internal("saved-icd-vendors", path<&S::saved_icd_vendors>("PATH")),
    // What OCL_ICD_FILENAMES was before it was unset.
    internal("saved-icd-filenames", list<&S::saved_icd_filenames, ':'>("LIBRARY")),
    // The report files of enclosing runs.
    internal("outer-reports", list<&S::outer_reports, '\n'>("FILE")),
    // The files from which the Python and Java packages read their program's reports.
    internal("inboxes", list<&S::inboxes, '\n'>("FILE")),
    // The pid of a notebook's kernel, which shows its own reports.
    internal("notebook", count<&S::notebook, 1, INT32_MAX>("PID")),
    // The trace that an enclosing run has started.
    internal("outer-trace", path<&S::outer_trace>("FILE")),
    // The enclosing runs that count reports, for --error-exitcode and --restart.
    internal("listeners", list<&S::listeners, ','>("ADDRESS")),
    // The enclosing runs that end by saying which kernels were checked.
    internal("coverage-listeners", list<&S::coverage_listeners, ','>("ADDRESS")),
    // Identifies the lease that an enclosing --devices holds.
    internal("job", value<&S::job, parse_path>("IDENTITY")),
    // The ids of the devices that this job began with.
    internal("job-devices", list<&S::job_devices, ','>("ID")),
    // The number that marks the leases of an enclosing --preemptible.
    internal("preemptible-job", count<&S::preemptible_job, 1, kLargestPreemptibleJob>("N")),
    // The enclosing runs that print a summary.
    internal("summary-listeners", list<&S::summary_listeners, ','>("ADDRESS")),
    // The enclosing run that reports the leaks of a process that a signal ends.
    internal("leak-listener", value<&S::leak_listener, parse_path>("ADDRESS")),
    // How and when a process was started, and who has workers ready for it.
    internal("start-note", value<&S::start_note, parse_path>("TEXT")),
    // The unknown variables that an enclosing command has warned about.
    internal("warned-variables", list<&S::warned_variables, ','>("NAME")),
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

std::vector<std::string> names_in(std::initializer_list<Scope> scopes) {
  std::vector<std::string> names;
  for (const Setting& setting : kTable) {
    if (std::ranges::count(scopes, setting.scope) != 0) names.emplace_back(setting.name);
  }
  return names;
}

const Setting& named(std::string_view name) {
  return kTable.at(std::ranges::find(kTable, name, &Setting::name) - kTable.begin());
}

Settings from_environment() {
  os::read_toggles_off();  // Throws if BULKHEAD_TOGGLES_OFF has a bad name.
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
  settings.verify.is_on |= !settings.verify_on.empty();
  const bool verifies_all = settings.verify.is_on && !settings.verify.share;
  // Skipping, retrying, capturing and verifying a launch need the journal at every moment.
  if ((settings.on_fault != OnFault::kLose || !settings.capture.empty() || verifies_all) &&
      variable_value("BULKHEAD_RECOVER").empty())
    settings.recover = Recover::kAlways;
  if (settings.verify.is_on && settings.recover == Recover::kOff)
    throw std::runtime_error(
        "--verify runs launches again from the journal, and --recover off keeps none; leave one out");
  return settings;
}

const Settings& current() {
  static const Settings* const settings = [] {
    refuse_wrapper_variables();
    return new Settings(from_environment());
  }();
  return *settings;
}

const Checks& checks() {
  const Checks* const changed = changed_checks.load(std::memory_order_acquire);
  return changed != nullptr ? *changed : current().check;
}

void set_checks(const Checks& wanted) {
  // A list, because other threads may still be reading the earlier ones.
  static auto* const all = new std::list<Checks>;
  const auto known = std::ranges::find(*all, wanted);
  changed_checks = known != all->end() ? &*known : &all->emplace_back(wanted);
}

}  // namespace bulkhead::settings
