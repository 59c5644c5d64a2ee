#include "recovery/journal.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "model/objects/memory.h"
#include "model/objects/snapshot.h"
#include "model/runtime/runtime.h"
#include "report/trace.h"
#include "supervisor/output.h"
#include "wire/footprint.h"

namespace bulkhead::recovery {
namespace {

using namespace std::chrono_literals;
using Duration = os::Clock::duration;
using Urgency = model::RecoveryPolicy::Urgency;
using settings::Recover;

// Upkeep may take one part in this many of the time that passes: 4%, which leaves a margin below 5%.
constexpr int kTimePerUpkeep = 25;
// What a new context may spend ahead, which covers the set-up of most.
constexpr Duration kFirstCredit = 5ms;
// Savings are capped, so that a long quiet spell does not buy a long slow one.
constexpr Duration kMostCredit = 200ms;
constexpr Duration kShortestInterval = 100ms;

// Slow estimates, in bytes a nanosecond. A copy lands on pages that must first be faulted in.
constexpr std::size_t kCopiedPerNanosecond = 1;
constexpr std::size_t kHashedPerNanosecond = 8;
constexpr Duration kTimePerSavedObject = 40us;
constexpr Duration kTimePerListedObject = 300ns;

// What a blob takes besides its data.
constexpr std::size_t kBytesPerBlob = 160;
constexpr std::size_t kSmallestSpill = std::size_t{4} << 10;
// Smaller blobs share a file, since a process may have only so many mappings.
constexpr std::size_t kSmallestSpillFile = std::size_t{16} << 20;

// These two leave out the data of blobs.
std::size_t footprint(const state::Record& record) {
  return sizeof(state::Object) + sizeof record + kBytesPerBlob + wire::footprint(record);
}

std::size_t footprint(const model::Step& step) {
  constexpr std::size_t kInList = sizeof(model::Step) + 32;
  if (const auto* created = std::get_if<model::Created>(&step)) return kInList + footprint(*created->record);
  if (const auto* executed = std::get_if<model::Executed>(&step))
    return kInList + wire::footprint(executed->operation);
  const auto* recorded = std::get_if<model::RecordedTransfer>(&step);
  if (recorded == nullptr) return kInList;
  return kInList + (recorded->digest ? (recorded->digest->ranges.capacity() + 2) * sizeof(model::ByteRange)
                                     : kBytesPerBlob);
}

std::shared_ptr<state::Blob> blob_in(const std::shared_ptr<os::Mapping>& file, std::size_t offset,
                                     std::size_t size) {
  return std::make_shared<state::Blob>(std::shared_ptr<char>(file, file->data() + offset), size);
}

std::shared_ptr<os::Mapping> make_spill_file(std::size_t bytes) {
  const std::string folder = std::filesystem::temp_directory_path();
  const os::Fd file =
      os::Fd::checked(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), "spilling to " + folder);
  // Reserved now, or a full disk would raise SIGBUS later.
  os::reserve(file, bytes);
  return std::make_shared<os::Mapping>(os::Mapping::shared(file, bytes));
}

}  // namespace

Journal::Journal(model::Runtime& runtime)
    : runtime_(runtime),
      mode_(settings::current().recover),
      budget_(settings::current().journal_budget),
      blob_bytes_(std::make_shared<std::atomic<std::size_t>>(0)),
      credit_(kFirstCredit),
      earned_until_(os::Clock::now()) {
  start_over(std::make_shared<const state::Context>());
}

bool Journal::is_replayable() const {
  return mode_ != Recover::kOff && runtime_.binding().tied_because().empty() && !runtime_.is_lost();
}

void Journal::start_over(std::shared_ptr<const state::Context> context) {
  checkpoint_ = std::move(context);
  steps_.clear();
  step_bytes_ = logged_data_ = 0;
  due_ = false;
  checkpoint_time_ = os::Clock::now();
  next_look_ = checkpoint_time_ + kShortestInterval;
  output_.forget();
  programs_without_kernels_.clear();
  checkpoint_bytes_ = 0;
  if (!checkpoint_) return;
  for (const state::Object& object : checkpoint_->objects) checkpoint_bytes_ += footprint(*object.record);
}

void Journal::abandon(const char* because) {
  start_over(nullptr);
  unprotected_because_ = because;
}

void Journal::earn(os::Clock::time_point now) {
  credit_ = std::min(credit_ + (now - std::exchange(earned_until_, now)) / kTimePerUpkeep,
                     std::max(credit_, kMostCredit));
}

bool Journal::admits(std::size_t bytes, bool to_host) {
  if (!is_kept()) return false;
  if (bytes == 0 || mode_ == Recover::kAlways) return true;
  const Duration cost(bytes / (to_host ? kHashedPerNanosecond : kCopiedPerNanosecond));
  if (cost > credit_) earn(os::Clock::now());
  if (cost > credit_) {
    abandon("keeping its transfers would have slowed the program by more than 5%");
  } else if (!to_host && bytes_held() + bytes > budget_) {
    abandon("its data does not fit in --journal-budget");
  } else {
    credit_ -= cost;
  }
  return is_kept();
}

std::shared_ptr<state::Blob> Journal::spill(std::size_t bytes) {
  if (bytes >= kSmallestSpillFile / 2) return blob_in(make_spill_file(bytes), 0, bytes);
  if (!spill_file_ || spill_file_used_ + bytes > kSmallestSpillFile) {
    spill_file_ = make_spill_file(kSmallestSpillFile);
    spill_file_used_ = 0;
  }
  return blob_in(spill_file_, std::exchange(spill_file_used_, spill_file_used_ + bytes), bytes);
}

std::shared_ptr<state::Blob> Journal::allocate(std::size_t bytes) {
  if (mode_ == Recover::kAlways && bytes >= kSmallestSpill && bytes_held() + bytes > budget_)
    return spill(bytes);
  auto blob = std::make_unique<state::Blob>(bytes);
  *blob_bytes_ += bytes;
  return {blob.release(), [total = blob_bytes_](const state::Blob* gone) {
            *total -= gone->size();
            delete gone;
          }};
}

std::shared_ptr<state::Blob> Journal::new_blob(std::size_t bytes) try {
  return allocate(bytes);
} catch (const std::exception&) {
  abandon("there was no room for its data, in memory or in the temporary folder");
  return nullptr;
}

// A program that is released before it has had a kernel leaves no trace, so a replay need not build it.
bool Journal::cancels_unused_program(const model::Step& step) {
  const auto* created = std::get_if<model::Created>(&step);
  const state::Record* record = created != nullptr ? created->record.get() : nullptr;
  if (const auto* made = std::get_if<state::ProgramRecord>(record))
    programs_without_kernels_.emplace(made->recipe.id, steps_.size());
  if (const auto* kernel = std::get_if<state::KernelRecord>(record))
    programs_without_kernels_.erase(kernel->program);
  const auto* release = std::get_if<model::Released>(&step);
  if (release == nullptr) return false;
  const auto unused = programs_without_kernels_.extract(release->id);
  if (unused.empty()) return false;
  model::Step& creation = steps_.at(unused.mapped());
  step_bytes_ -= footprint(creation) - footprint(step);
  creation = step;  // Releasing what was never made does nothing.
  return true;
}

void Journal::print(const wire::Printed& printed) {
  supervisor::print({output_.take(printed.text), printed.through_stdio});
  if (!is_kept()) output_.forget();
  if (mode_ == Recover::kAuto && is_kept() && bytes_held() > budget_)
    abandon("its kernels' output does not fit in --journal-budget");
}

void Journal::record(model::Step&& step) {
  if (!is_kept()) return;
  ++progress_;
  if (cancels_unused_program(step)) return;
  step_bytes_ += footprint(step);
  if (const auto* recorded = std::get_if<model::RecordedTransfer>(&step);
      recorded != nullptr && recorded->data) {
    logged_data_ += recorded->data->size();
  }
  steps_.push_back(std::move(step));
  if (mode_ == Recover::kAuto && bytes_held() > budget_)
    abandon("its commands do not fit in --journal-budget");
}

Journal::Estimate Journal::estimate_checkpoint() const {
  Estimate estimate;
  for (const model::Resource* resource : runtime_.resources()) {
    estimate.time += kTimePerListedObject;
    estimate.bytes += footprint(resource->record());
    const auto* memory = dynamic_cast<const model::Memory*>(resource);
    if (memory == nullptr || !memory->has_own_contents() || memory->saved_contents()) continue;
    estimate.bytes += memory->size();
    estimate.time += kTimePerSavedObject + Duration(memory->size() / kCopiedPerNanosecond);
  }
  return estimate;
}

Urgency Journal::wants_checkpoint(bool quiet) {
  if (const std::string held_back = quiet ? output_.end_replay() : ""; !held_back.empty())
    supervisor::print({held_back});
  if (!is_replayable()) {
    if (checkpoint_) start_over(nullptr);
    return Urgency::kNone;
  }
  const bool overgrown = log_bytes() + logged_data_ > budget_ / 4;
  if (due_) return overgrown ? Urgency::kNow : Urgency::kWhenQuiet;
  if ((checkpoint_ && steps_.empty()) || (!quiet && !overgrown)) return Urgency::kNone;
  const os::Clock::time_point now = os::Clock::now();
  const bool before_build = std::exchange(build_is_next_, false) && !checkpoint_;
  const bool forced = mode_ == Recover::kAlways && overgrown;
  if (now < next_look_ && !before_build && !forced) return Urgency::kNone;

  const Estimate estimate = estimate_checkpoint();
  const Duration looking = os::Clock::now() - now;
  next_look_ = now + std::max<Duration>(kShortestInterval, looking * 4 * kTimePerUpkeep);
  earn(now);
  // Half of the share, which leaves the rest for transfers. A build takes long anyway, and may borrow.
  const bool affordable = estimate.time * 2 * kTimePerUpkeep <= now - checkpoint_time_ &&
                          (credit_ > Duration::zero() || mode_ == Recover::kAlways);
  // The old checkpoint stays until the new one is whole.
  const bool fits = mode_ == Recover::kAlways || bytes_held() + estimate.bytes <= budget_;
  due_ = forced || (fits && (affordable || (before_build && estimate.time < kMostCredit)));
  if (!due_) return Urgency::kNone;
  return overgrown ? Urgency::kNow : Urgency::kWhenQuiet;
}

void Journal::checkpoint() {
  const report::Span span("bulkhead", "checkpoint");
  const os::Clock::time_point start = os::Clock::now();
  due_ = false;
  try {
    start_over(std::make_shared<const state::Context>(
        model::snapshot(runtime_, [this](std::size_t bytes) { return allocate(bytes); })));
  } catch (const supervisor::WorkerFailed&) {
    throw;
  } catch (const std::exception&) {
    abandon("a checkpoint could not be taken, for lack of memory or of room in the temporary folder");
  }
  credit_ -= os::Clock::now() - start;
}

std::string Journal::obstacle() const {
  if (mode_ == Recover::kOff) return "recovery is off";
  if (!runtime_.binding().tied_because().empty())
    return "it cannot be replayed, because " + runtime_.binding().tied_because();
  return checkpoint_
             ? ""
             : std::string("this stretch of the run was unprotected, because ") + unprotected_because_;
}

std::string Journal::advice() const {
  if (mode_ != Recover::kAuto || checkpoint_ || !runtime_.binding().tied_because().empty()) return {};
  return "--recover always protects the whole run, at whatever cost";
}

void Journal::replay(model::Replayer& replayer) const {
  replayer.restore(*checkpoint_);
  replayer.play(steps_);
  replayer.wait();
}

}  // namespace bulkhead::recovery
