#include "recovery/replay.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>
#include "model/replay/replayer.h"
#include "model/replay/step.h"
#include "os/doorbell.h"
#include "recovery/history.h"
#include "settings/settings.h"
#include "state/byte_ranges.h"
#include "state/context.h"
#include "state/fields.h"
#include "state/records.h"
#include "supervisor/connection.h"
#include "wire/operations.h"
#include "wire/requests.h"

namespace bulkhead::recovery {
namespace {

// A variation may be rare, so it is looked for this often or this long, whichever ends first.
constexpr int kMostComparisons = 64;
constexpr std::chrono::seconds kLongestSearch{5};
// More comparisons are more likely to show a variation that spreads only at times. They are made while they
// are cheap.
constexpr int kWantedComparisons = 4;
constexpr std::chrono::milliseconds kTimeForWantedComparisons{500};

void fill_with_zeros(model::Replayer& replayer, const state::Record& record) {
  if (const auto* buffer = std::get_if<state::BufferRecord>(&record)) {
    replayer.play(
        model::Executed{.operation = wire::Fill{
                            CL_COMMAND_FILL_BUFFER, {buffer->id}, {buffer->size, 1, 1}, state::Bytes(1, 0)}});
  }
}

}  // namespace

const HistoryIndex& Replay::index() { return index_ ? *index_ : index_.emplace(history_); }

void Replay::give_up(std::size_t read, const std::string& because) {
  throw ReadDiffered("replay gave other data than the program had already read, in " +
                     index().describe_read(read) + because);
}

void Replay::approximately() { run({.is_strict = false}); }

std::string Replay::faithfully(const state::Context& now, settings::OnDivergence on_divergence) {
  now_ = &now;
  try {
    const Result first = run({});
    if (first.differing_reads.empty()) return {};
    show_that_nothing_else_varies(first);
    return "results vary between runs in " + index().describe_read(first.differing_reads.begin()->first) +
           ", and nothing that the program has read is contradicted";
  } catch (const ReadDiffered& differed) {
    if (on_divergence != settings::OnDivergence::kAccept) throw;
    // Bytes of one run among those of another could be a state that no run gives.
    run({.checks_reads = false});
    return std::string(differed.what()) + "; that is accepted";
  }
}

Replay::Result Replay::run(const Options& options) {
  if (std::exchange(has_run_, true)) supervisor::require_success(connection_.call(wire::Reset{}));
  on_start_();
  const std::set<state::Id> zeroed =
      options.compare_at ? index().computed_until(*options.compare_at) : std::set<state::Id>();
  Result result;
  model::Replayer replayer(connection_, settings::current().timeout);
  replayer.restore(history_.checkpoint);
  for (const state::Object& object : history_.checkpoint.objects) {
    if (!object.contents && zeroed.contains(state::id_of(*object.record)))
      fill_with_zeros(replayer, *object.record);
  }
  for (std::size_t position = 0; position < history_.steps.size(); ++position) {
    const model::Step& step = history_.steps[position];
    replayer.play(step);
    if (const auto* created = std::get_if<model::Created>(&step);
        created != nullptr && zeroed.contains(state::id_of(*created->record)))
      fill_with_zeros(replayer, *created->record);
    if (options.checks_reads) check_read(replayer, position, options, result);
    if (position == options.compare_at) take_fingerprints(replayer, position, result);
  }
  replayer.finish();
  return result;
}

void Replay::check_read(model::Replayer& replayer, std::size_t step, const Options& options, Result& result) {
  const auto* read = std::get_if<model::RecordedTransfer>(&history_.steps[step]);
  if (read == nullptr || !read->digest || (!options.is_strict && !read->data)) return;
  const std::uint64_t hash = replayer.hash(read->box, read->digest->ranges, read->queue);
  if (hash == read->digest->hash) return;
  result.differing_reads.emplace(step, hash);
  if (read->data)
    return replayer.play(model::RecordedTransfer{read->queue, read->box.reversed(), read->data});
  // The unmap that follows writes the bytes back, and so only looks like an overwrite.
  const bool is_for_writing = read->digest->access == model::Digest::Access::kMapForWriting;
  if (is_for_writing || !index().is_dead_after(index().root_at(step), step)) give_up(step, "");
}

void Replay::take_fingerprints(model::Replayer& replayer, std::size_t step, Result& result) {
  for (const state::Id root : index().computed_until(step)) {
    if (index().is_dead_after(root, step)) continue;
    model::TransferBox box;
    if (const auto* buffer = std::get_if<state::BufferRecord>(index().record_of(root))) {
      box = model::TransferBox::of_buffer(true, root, 0, buffer->size);
    } else {
      // Only the driver knew an image's size, so one that has come and gone since the checkpoint cannot be
      // read.
      const state::Object* image =
          now_->find(root) != nullptr ? now_->find(root) : history_.checkpoint.find(root);
      if (image == nullptr) give_up(step, "");
      box = model::box_of(*image, true);
    }
    const std::array whole{state::ByteRange{0, box.bytes()}};
    result.fingerprints.emplace(root, replayer.hash(box, whole));
  }
}

std::set<state::Id> Replay::roots_that_differ(const Result& one, const Result& other) {
  std::vector<std::pair<std::size_t, std::uint64_t>> reads;
  std::ranges::set_symmetric_difference(one.differing_reads, other.differing_reads,
                                        std::back_inserter(reads));
  std::set<state::Id> roots;
  for (const auto& [step, hash] : reads) roots.insert(index().root_at(step));
  return roots;
}

void Replay::show_that_nothing_else_varies(const Result& first) {
  const os::Clock::time_point start = os::Clock::now();
  const std::size_t first_read = first.differing_reads.begin()->first;
  std::set<state::Id> suspects = roots_that_differ(first, {});
  std::set<state::Id> seen_to_vary;
  std::optional<Result> baseline;
  for (int comparisons = 0;;) {
    const std::size_t compare_at = index().last_read_of(suspects);
    const Result result = run({.compare_at = compare_at});
    suspects.merge(roots_that_differ(result, {}));
    if (index().last_read_of(suspects) != compare_at) {
      baseline.reset();
      seen_to_vary.clear();
      continue;
    }
    if (!baseline) {
      baseline = result;
      continue;
    }
    if (result.fingerprints != baseline->fingerprints)
      give_up(first_read, "; memory that it has not read varies too");
    seen_to_vary.merge(roots_that_differ(result, *baseline));
    const os::Clock::duration spent = os::Clock::now() - start;
    ++comparisons;
    if (seen_to_vary == suspects) {
      if (comparisons >= kWantedComparisons || spent >= kTimeForWantedComparisons) return;
    } else if (comparisons >= kMostComparisons || spent >= kLongestSearch) {
      give_up(first_read, "; further replays agree with each other");
    }
  }
}

}  // namespace bulkhead::recovery
