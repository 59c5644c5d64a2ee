#include "cli/diagnosis/inspection.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/adapt.h"
#include "cli/diagnosis/interpret.h"
#include "cli/diagnosis/oclgrind_log.h"
#include "cli/diagnosis/text.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::diagnosis {

// Each check has its own Oclgrind run, because many messages of one kind make Oclgrind suppress the others.
struct Inspector::Check {
  const char* subject;
  const char* flag;
  std::uint64_t max_bytes;
};

namespace {

// Oclgrind's race detector keeps about 50 bytes for each byte of memory.
constexpr std::uint64_t kMaxBytesForRaces = std::uint64_t{32} << 20;

// Up to this many work-items, one thread is fast enough, and reports the same work-item every time.
constexpr std::uint64_t kMaxItemsForOneThread = 1 << 14;

// Code that tests these macros may differ between the original compiler and Oclgrind's.
constexpr std::array kVendorMacros{
    "__NV_CL_C_VERSION", "__NVPTX", "__CUDA_ARCH__", "cl_nv_",     "cl_amd_",     "__AMD",     "cl_intel_",
    "cl_arm_",           "__POCL",  "POCL_",         "__x86_64__", "__aarch64__", "__OCLGRIND"};

bool any_source_has(const capsule::Program& program, const std::string& text) {
  return std::ranges::any_of(program.units(), [&](const auto& unit) { return contains(unit.text, text); }) ||
         std::ranges::any_of(program.headers,
                             [&](const auto& header) { return contains(header.source, text); });
}

std::optional<std::string> vendor_macro_in(const capsule::Program& program) {
  for (const char* macro : kVendorMacros) {
    if (any_source_has(program, macro)) return macro;
  }
  return std::nullopt;
}

bool names_a_vector_type(const capsule::Program& program) {
  for (const std::string scalar : {"char", "short", "int", "long", "half", "float", "double"}) {
    for (const char* lanes : {"2", "3", "4", "8", "16"}) {
      if (any_source_has(program, scalar + lanes)) return true;
    }
  }
  return false;
}

// Whether Oclgrind can be stopped: the log has a defect that can crash, and later errors show that its
// message is complete.
bool has_enough(const std::string& log) {
  const std::vector<OclgrindError> errors = parse_oclgrind_log(log).errors;
  return errors.size() > 2 && std::any_of(errors.begin(), errors.end() - 2, [](const OclgrindError& error) {
           return error.finding.can_crash();
         });
}

}  // namespace

std::vector<std::string> oclgrind_flags(bool first_and_last_only, const state::Launch& launch) {
  // The launch fitted its own device, so Oclgrind's limits must not refuse it.
  std::vector<std::string> flags{"--global-mem-size", "2147483647", "--constant-mem-size", "2147483647",
                                 "--local-mem-size",  "16777216",   "--max-wgsize",        "8192"};
  if (first_and_last_only) flags.emplace_back("--quick");
  if (first_and_last_only || state::items_in(launch.range(launch.global)) <= kMaxItemsForOneThread)
    flags.insert(flags.end(), {"--num-threads", "1"});
  return flags;
}

Inspector::Inspector(const Tools& tools, capsule::Capsule capsule, Progress progress)
    : progress_(std::move(progress)), checked_(std::move(capsule)) {
  if (std::ranges::any_of(checked_.program.units(),
                          [](const auto& unit) { return unit.origin != state::Recipe::Origin::kSource; })) {
    give_up(
        "the kernel's accesses, barriers, races and unset values: the program came as a binary or IL; give "
        "its source with --source");
    return;
  }
  if (!separate_sub_buffers(checked_))
    inspection_.gaps.emplace_back("overruns from a sub-buffer into an argument that overlaps it");
  if (!checked_.images().empty())
    inspection_.gaps.emplace_back("image coordinates, which Oclgrind checks only in part");
  if (const auto macro = vendor_macro_in(checked_.program)) {
    inspection_.gaps.push_back(fmt::format("code for one compiler only: the source mentions {}", *macro));
  }
  inspection_.has_vectors = names_a_vector_type(checked_.program);
  capsule::Capsule adapted = checked_;
  prepare_for_oclgrind(adapted.program);
  prepared_.emplace(tools, adapted);
}

void Inspector::check_first_and_last_groups(Clock::time_point deadline) {
  const state::Launch& launch = checked_.launch.value();
  const bool has_more_groups =
      !launch.local ||
      state::items_in(launch.range(launch.global)) / state::items_in(launch.range(launch.local)) > 2;
  run_round(has_more_groups, deadline);
  if (!has_more_groups) prepared_.reset();
}

void Inspector::check_everything(Clock::time_point deadline) { run_round(false, deadline); }

void Inspector::run_round(bool first_and_last_only, Clock::time_point deadline) {
  for (const Check& check : {Check{"bounds, alignment and barriers", nullptr, capsule::kMaxBytes},
                             Check{"unset local and private values", "--uninitialized", capsule::kMaxBytes},
                             Check{"data races", "--data-races", kMaxBytesForRaces}}) {
    if (!prepared_) return;
    if (checked_.size_of(checked_.memories()) <= check.max_bytes) {
      run_check(check, first_and_last_only, deadline);
    } else if (!first_and_last_only) {
      inspection_.gaps.push_back(
          fmt::format("{}: the launch has over {} MiB of memory", check.subject, check.max_bytes >> 20));
    }
  }
}

void Inspector::run_check(const Check& check, bool first_and_last_only, Clock::time_point deadline) {
  const std::string subject = fmt::format(
      "{} in {}", check.subject, first_and_last_only ? "the first and last work-groups" : "all work-groups");
  progress_("checking " + subject);
  std::vector<std::string> flags = oclgrind_flags(first_and_last_only, checked_.launch.value());
  if (check.flag) flags.emplace_back(check.flag);
  const std::optional<Trial> trial = prepared_->run_on_oclgrind(flags, {deadline}, has_enough);
  if (!trial) {
    give_up(
        "races, barriers and unset values: installing Oclgrind (package oclgrind) adds their lines, and the "
        "proof that a "
        "driver is at fault");
    return;
  }
  const OclgrindLog log = parse_oclgrind_log(trial->log);
  if (!log.errors.empty()) note_finding(log.errors, *trial);
  if (!prepared_) return;

  if (trial->result == Result::kStopped) {
    give_up(fmt::format("{}, and the checks after it: the time ran out; --time-budget gives more", subject));
  } else if (trial->result != Result::kRan || !log.doubt.empty()) {
    const std::string gap =
        fmt::format("{}{}: on Oclgrind, {}", subject, check.flag ? "" : ", and the checks after it",
                    log.doubt.empty() ? describe(*trial) : log.doubt);
    if (!check.flag) {
      give_up(gap);
    } else if (!first_and_last_only) {
      inspection_.gaps.push_back(gap);
    }
  } else if (log.errors.empty()) {
    std::erase_if(inspection_.clean,
                  [&](const std::string& earlier) { return earlier.starts_with(check.subject); });
    std::string& clean = inspection_.clean.emplace_back(subject);
    if (!checked_.launch->local) clean += ", with a local size of " + report::coordinates(trial->local);
    if (log.has_unset_copies)
      clean += ", except in structures that are copied whole, whose unset bytes may be padding";
    if (!check.flag) inspection_.launch_time = trial->took;
  }
}

void Inspector::note_finding(const std::vector<OclgrindError>& errors, const Trial& trial) {
  // Defects that can crash rank equally, so the earliest of them is chosen.
  const auto rank = [&](const report::Finding& finding) {
    return std::pair(inspection_.is_suspicion(finding),
                     finding.can_crash() ? report::Defect::kOutOfBounds : finding.defect);
  };
  const OclgrindError& error = *std::ranges::min_element(
      errors, {}, [&](const OclgrindError& candidate) { return rank(candidate.finding); });
  const CheckedLaunch checked{checked_, trial.local, trial.parameters};
  report::Finding finding = interpret(error, checked);
  finding.reach_bits = reach_bits_of(finding, errors, checked);
  // Only a defect that can crash ends the search. A race or a divergence rarely explains a crash.
  if (finding.can_crash()) prepared_.reset();
  if (inspection_.finding && rank(*inspection_.finding) <= rank(finding)) return;
  inspection_.finding = finding;
  inspection_.summary = summarise(finding, error);
  inspection_.hint = hint_for(finding, checked);
  inspection_.oclgrind_said = error.message;
}

void Inspector::give_up(std::string gap) {
  inspection_.gaps.push_back(std::move(gap));
  prepared_.reset();
}

}  // namespace bulkhead::diagnosis
