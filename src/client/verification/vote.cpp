#include "client/verification/vote.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/report/difference.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/objects/device.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/fault.h"
#include "client/verification/ledger.h"
#include "client/verification/mismatch.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"
#include "lease/device.h"
#include "lease/failed_devices.h"
#include "lease/folder.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {
namespace {

// A result wins once it has this many more runs than any other. The checks do not clear every kernel, and
// then only a long series of equal runs shows that it does not vary by itself.
constexpr int kLeadOfVaryingKernel = 2;
constexpr int kLeadOfCleanKernel = 3;
constexpr int kLeadOfUncheckedKernel = 12;
constexpr int kSpareRuns = 9;
constexpr int kSlowestBatch = 100;  // Times its longest launch in the program's run.
// Each variation costs a replay, so after this many the kernel's outputs are copied instead.
constexpr int kMostVariations = 3;
// After this many clean checks, a kernel is taken to be clean.
constexpr int kMostChecks = 3;
constexpr int kWrongRunsOfFailedDevice = 3;
constexpr std::uint64_t kMostReports = 1000;
constexpr std::uint64_t kMostCapsules = 3;

std::size_t first_differing(const Sums& one, const Sums& other) {
  return std::ranges::mismatch(one, other).in1 - one.begin();
}

bool is_one_bit_apart(const Sums& one, const Sums& other) {
  int bits = 0;
  for (std::size_t output = 0; output < one.size(); ++output) {
    if (one[output] != other[output])
      bits += one[output].parity == other[output].parity
                  ? 2
                  : std::popcount(one[output].parity ^ other[output].parity);
  }
  return bits == 1;
}

Sums take_sums(wire::Checksums& all, const TapedLaunch& launch) {
  Sums sums = std::move(all[launch.outputs.key]);
  if (sums.size() != launch.outputs.sources.size())
    throw model::Diverged("the driver refused to take checksums");
  return sums;
}

// A failing device spoils other bytes in each run, while a race spoils the same ones. So this gives the
// majority of each byte only if no byte differs in two of the runs, and few differ at all.
std::optional<std::string> majority_of(const std::vector<Contents>& runs) {
  constexpr std::size_t kMostWrongBytes = 64;
  std::string bytes(runs.front()->bytes());
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const auto byte_of = [at](const Contents& run) { return run->data()[at]; };
    if (byte_of(runs[1]) == byte_of(runs[2])) bytes[at] = byte_of(runs[1]);
    const std::size_t others = runs.size() - std::ranges::count(runs, bytes[at], byte_of);
    wrong += others;
    if (others > 1 || wrong > kMostWrongBytes) return std::nullopt;
  }
  return bytes;
}

// What the wrong run wrote, if that can be told.
Contents contents_of(const Run& wrong, std::size_t output, std::string_view right) {
  if (wrong.sample && wrong.sample->size() == right.size() &&
      wire::checksum_of(wrong.sample->bytes()) == wrong.sums[output])
    return wrong.sample;
  const std::optional<wire::ChangedWord> change = wire::change_behind(wrong.sums[output], right);
  if (!change) return nullptr;
  std::string bytes(right);
  for (std::size_t byte = 0; byte < sizeof change->flipped_bits && change->offset + byte < bytes.size();
       ++byte)
    bytes[change->offset + byte] =
        static_cast<char>(bytes[change->offset + byte] ^ (change->flipped_bits >> (8 * byte)));
  return state::Blob::of(std::move(bytes));
}

}  // namespace

void Vote::catch_up(Tape& tape) try {
  try {
    play_all(tape);
  } catch (const supervisor::WorkerFailed&) {
    leave_worker(tape);
    play_all(tape);
  }
} catch (const std::exception& error) {
  has_single_runs_ = false;
  for (const Tape::Entry& entry : tape.entries) {
    const TapedLaunch* const launch = entry.launch.get();
    if (launch == nullptr || !launch->dissent || launch->kernel->may_vary) continue;
    Ledger::instance().count_mismatch();
    origin().publish(
        {.kind = report::Kind::kMismatch,
         .device = origin().devices.at(launch->device)->name(),
         .what = fmt::format("launch {} of kernel '{}' gave other results when it was run again",
                             launch->number, launch->kernel->name),
         .outcome =
             std::string("no third run could decide, so the program keeps results that may be wrong: ") +
             reason_for(error),
         .kernel = launch->kernel->name,
         .stack = launch->stack.frames(),
         .mismatch = report::Mismatch{.launch = launch->number, .verdict = "inconclusive"}});
  }
  throw;
}

void Vote::play_all(Tape& tape) {
  if (!tape.played) rewind(tape);
  while (tape.played != tape.entries.size() || has_single_runs_) {
    if (tape.played == tape.entries.size()) {
      rewind(tape);
    } else if (const auto& launch = tape.entries[tape.played.value()].launch; launch && launch->dissent) {
      decide(tape);
    } else {
      play_stretch(tape);
    }
  }
}

void Vote::rewind(Tape& tape) {
  twin().start_from(*tape.base);
  tape.played = 0;
  has_single_runs_ = false;
}

// Plays up to the next disputed launch with no wait between the launches, and then compares them all.
void Vote::play_stretch(Tape& tape) {
  // Each wait would cost the program two turns of a GPU.
  for (const Tape::Entry& entry : tape.entries | std::views::drop(tape.played.value())) {
    if (entry.launch && !entry.launch->copies) twin().make_objects_of(entry.executed());
  }
  std::vector<TapedLaunch*> launches;
  os::Clock::duration longest{};
  for (std::size_t& next = tape.played.value(); next < tape.entries.size(); ++next) {
    const Tape::Entry& entry = tape.entries[next];
    if (!entry.launch) {
      twin().play(entry.step);
      continue;
    }
    TapedLaunch& launch = *entry.launch;
    if (launch.dissent) break;
    longest = std::max(longest, launch.took);
    twin().set_timeout(kTimeToCompile + kSlowestBatch * longest);
    if (launch.copies || (!launch.first && launch.kernel->reputation->varies)) {
      copy_outputs(entry);
    } else {
      twin().launch(entry.executed(), launch.outputs);
      launches.push_back(&launch);
    }
  }
  if (launches.empty()) return;

  wire::Checksums all = twin().collect();
  for (TapedLaunch* launch : launches) {
    Sums sums = take_sums(all, *launch);
    if (!launch->first) {
      launch->first = {std::move(sums)};
      has_single_runs_ = true;
    } else if (sums == launch->first->sums) {
      launch->is_confirmed = true;
      Ledger::instance().count_verified(*launch);
    } else {
      return dispute(tape, *launch, std::move(sums));
    }
  }
}

void Vote::copy_outputs(const Tape::Entry& entry) {
  TapedLaunch& launch = *entry.launch;
  Ledger::instance().count_unverified(launch, kResultsVary);
  if (!launch.copies) {
    twin().launch(entry.executed(), launch.outputs);
    std::vector<Contents> copies;
    for (const wire::TakeChecksums::Source& output : launch.outputs.sources)
      copies.push_back(twin().read(output.object));
    launch.copies = std::move(copies);
    return;
  }
  for (std::size_t output = 0; output < launch.copies->size(); ++output)
    twin().write(launch.outputs.sources[output].object, (*launch.copies)[output]);
}

void Vote::dispute(Tape& tape, TapedLaunch& launch, Sums sums) {
  const state::Id output = launch.outputs.sources[first_differing(sums, launch.first.value().sums)].object;
  launch.dissent = {std::move(sums)};
  if (!launch.kernel->may_vary) {
    // Later launches may have overwritten these. Their checksums will tell.
    if (twin().has(output)) launch.dissent->sample = twin().read(output);
    if (own_ && launch.first.value().is_own) launch.first.value().sample = own_->read(output);
    twin().leave_worker();  // The third run gets a third worker.
  }
  rewind(tape);
}

void Vote::decide(Tape& tape) {
  const report::Span span("bulkhead", "decide a mismatch");
  shorten(tape);
  const Tape::Entry& entry = tape.entries.front();
  TapedLaunch& launch = *entry.launch;
  Reputation& reputation = *launch.kernel->reputation;
  const Suspect suspect(origin(), entry, *tape.base, twin().parameters_of(*model::launch_in(entry.step)));

  Diagnosis diagnosis;
  if (!launch.kernel->may_vary && reputation.clean_checks < kMostChecks && reputation.variations == 0) {
    twin().release_memory();
    diagnosis = suspect.diagnose(Suspect::Arithmetic::kIgnore);
    reputation.clean_checks += diagnosis.is_clean() ? 1 : 0;
  }
  bool is_variation = launch.kernel->may_vary || diagnosis.bug || reputation.variations != 0;
  Outcome outcome = count_votes(entry, *tape.base,
                                is_variation           ? kLeadOfVaryingKernel
                                : diagnosis.is_clean() ? kLeadOfCleanKernel
                                                       : kLeadOfUncheckedKernel);
  if (!is_variation && diagnosis.is_clean() && !outcome.has_majority)
    outcome = vote_on_each_byte(entry, *tape.base);
  const Run first = launch.first.value();
  const Run wrong = first.sums != outcome.winner ? first : launch.dissent.value();
  // Unseen atomics or races may show once in many runs too, but hardly as one wrong bit.
  is_variation |=
      !outcome.has_majority ||
      (!diagnosis.is_clean() && !(outcome.is_unanimous && is_one_bit_apart(wrong.sums, outcome.winner)));
  // The program may have seen it.
  if (launch.is_confirmed && outcome.winner != first.sums) throw model::Diverged(kResultsVary);

  if (is_variation) {
    suspect.name_as_varying(diagnosis);
    reputation.varies = ++reputation.variations >= kMostVariations || !outcome.is_unanimous;
    Ledger::instance().count_unverified(launch, kResultsVary);
  } else {
    report_wrong(suspect, launch, wrong, outcome.winner, diagnosis);
    Ledger::instance().count_verified(launch);
  }
  launch.dissent.reset();
  if (outcome.winner != first.sums) void_from(tape, 1);
  const std::unique_ptr<TapedLaunch> decided = std::move(tape.entries.front().launch);
  tape.played = 1;
  shorten(tape);
  if (!is_variation) blame_device(*decided, tape);
}

Sums Vote::run_again(const Tape::Entry& entry, const state::Context& inputs) {
  twin().start_from(inputs);
  twin().launch(entry.executed(), entry.launch->outputs);
  wire::Checksums all = twin().collect();
  return take_sums(all, *entry.launch);
}

Vote::Outcome Vote::count_votes(const Tape::Entry& entry, const state::Context& inputs, int lead) {
  const TapedLaunch& launch = *entry.launch;
  std::map<Sums, int> votes{{launch.first.value().sums, launch.is_confirmed ? 2 : 1},
                            {launch.dissent.value().sums, 1}};
  Outcome outcome{.is_unanimous = true};
  for (int run = 0; run < lead + kSpareRuns && !outcome.has_majority; ++run) {
    const Sums sums = run_again(entry, inputs);
    outcome.is_unanimous &= run == 0 || sums == outcome.winner;
    outcome.winner = sums;
    const int own = ++votes[sums];
    outcome.has_majority = launch.is_confirmed ? sums == launch.first.value().sums && own > lead
                                               : std::ranges::all_of(votes, [&](const auto& other) {
                                                   return other.first == sums || own - other.second >= lead;
                                                 });
    // Nothing is left to prove of a kernel that is known to vary.
    if (lead == kLeadOfVaryingKernel && !outcome.is_unanimous && !launch.is_confirmed) break;
  }
  return outcome;
}

// For a device that spoils nearly every run.
Vote::Outcome Vote::vote_on_each_byte(const Tape::Entry& entry, const state::Context& inputs) {
  constexpr int kRuns = 5;
  constexpr int kAttempts = 3;
  const std::vector<wire::TakeChecksums::Source>& outputs = entry.launch->outputs.sources;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::vector<std::vector<Contents>> runs(outputs.size());
    for (int run = 0; run < kRuns; ++run) {
      run_again(entry, inputs);
      for (std::size_t output = 0; output < outputs.size(); ++output)
        runs[output].push_back(twin().read(outputs[output].object));
    }
    Sums sums;
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      std::optional<std::string> bytes = majority_of(runs[output]);
      if (!bytes) break;
      sums.push_back(wire::checksum_of(*bytes));
      twin().write(outputs[output].object, state::Blob::of(std::move(*bytes)));
    }
    if (sums.size() == outputs.size()) return {std::move(sums), true};
  }
  return {run_again(entry, inputs)};
}

void Vote::report_wrong(const Suspect& suspect, const TapedLaunch& launch, const Run& wrong,
                        const Sums& right, const Diagnosis& diagnosis) {
  const std::uint64_t count = Ledger::instance().count_mismatch();
  if (count > kMostReports) return report::say_once("many mismatches", "further mismatches are only counted");
  const std::size_t output = first_differing(wrong.sums, right);
  const Contents rights = twin().read(launch.outputs.sources.at(output).object);
  std::optional<report::Difference> difference;
  if (const Contents wrongs = contents_of(wrong, output, rights->bytes()))
    difference = suspect.compare(output, rights->bytes(), wrongs->bytes(), {.is_bitwise = true});
  if (difference && difference->count == 0) difference.reset();

  report::Report report = suspect.report(
      fmt::format("gave a wrong result in {}: {}", wrong.is_own ? "the program's run" : "a repeated run",
                  difference ? describe(*difference)
                             : suspect.name_of(output) +
                                   " differs in several elements, which have been overwritten since"),
      diagnosis);
  const bool is_repaired = own_ && wrong.is_own;
  report.mismatch = {launch.number, "", "device", is_repaired, difference};
  report.outcome = is_repaired    ? "further runs agreed, and the program goes on with their result"
                   : wrong.is_own ? "an audit only reports, so the program has the wrong result"
                                  : "further runs agreed, and the program goes on with the right result";
  report.advice = diagnosis.is_clean()
                      ? "the checks find no bug in the kernel, so test the device and its memory"
                      : "the device may be failing, but the kernel was not cleared: " + diagnosis.gap;
  if (!own_) report.advice += "; --verify with no share repairs such results";
  if (count <= kMostCapsules) suspect.attach_capsule(report);
  origin().publish(std::move(report));
}

void Vote::blame_device(const TapedLaunch& launch, Tape& tape) {
  const model::Device& handle = *origin().devices.at(launch.device);
  const std::string& library = handle.platform().library;
  const lease::Device& device = supervisor::identity_of(library, handle.placed_path());
  const int wrong_runs = Ledger::instance().count_wrong_run(device.id);
  if (wrong_runs < kWrongRunsOfFailedDevice) return;
  const std::string because = fmt::format("it gave wrong results in {} launches", wrong_runs);
  if (const std::optional<lease::Folder> folder = supervisor::lease_folder())
    lease::mark_failed(*folder, {device, library, because, true});
  if (wrong_runs == kWrongRunsOfFailedDevice)
    report::say(fmt::format("device {} is marked as failed: {}", device.id, because));
  if (!own_ || !own_->fail_over()) return;
  twin().leave_worker();
  void_from(tape, 0);
}

void Vote::void_from(Tape& tape, std::size_t position) {
  if (!own_) {
    // The tape's first launch has been counted. What follows it had other inputs in the program.
    for (const Tape::Entry& entry : tape.entries | std::views::drop(position)) {
      if (entry.launch)
        Ledger::instance().count_unverified(*entry.launch,
                                            tape.entries.front().launch->kernel->reputation->variations != 0
                                                ? kResultsVary
                                                : "they followed a wrong result");
    }
    tape.entries.resize(position);
    return;
  }
  for (const Tape::Entry& entry : tape.entries | std::views::drop(position)) {
    if (!entry.launch) continue;
    entry.launch->first.reset();
    entry.launch->dissent.reset();
    entry.launch->copies.reset();
    entry.launch->is_confirmed = false;
  }
  is_own_state_void_ = true;
}

}  // namespace bulkhead::verification
