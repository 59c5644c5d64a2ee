#include "client/recovery/journal.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/model/objects/buffer_addresses.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/verdicts.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/recovery_policy.h"
#include "client/recovery/blob_memory.h"
#include "client/recovery/checkpoint_schedule.h"
#include "client/recovery/protection_gaps.h"
#include "client/recovery/replay.h"
#include "client/recovery/step_log.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/output.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {
namespace {

using Urgency = model::RecoveryPolicy::Urgency;
using settings::Recover;

// These leave a margin below 5% and 15%.
constexpr double kShareOnAccelerator = 0.04;
constexpr double kShareOnCpu = 0.12;
constexpr double kShareForRareReads = 0.015;
constexpr double kShareForRareReadsOnCpu = 0.03;
constexpr std::size_t kSmallestChargedTransfer = std::size_t{64} << 10;
// A build takes long anyway, so a checkpoint before one may take this long.
constexpr std::chrono::milliseconds kPauseBeforeBuild{200};
constexpr std::chrono::seconds kWaitForCalls{5};
// Reads are kept, to be put back if a replay differs. That is likely only with atomics.
constexpr std::size_t kLargestKeptRead = std::size_t{64} << 10;
constexpr std::size_t kLargestKeptReadWithAtomics = std::size_t{16} << 20;
// Of a checkpoint, for stored addresses, while the program waits.
constexpr std::size_t kMostBytesSearchedAtOnce = std::size_t{2} << 20;
// Assumed until the journal is large enough for the real one to matter.
constexpr std::size_t kFirstBudget = std::size_t{4} << 20;
// A longer log is cut short by a checkpoint, if that costs little beside what logging did.
constexpr std::size_t kShortLog = std::size_t{128} << 20;
constexpr std::size_t kLoggedPerSavedByte = 8;

Gap no_room(const std::string& detail) {
  return {"the journal has no room in memory or on disk (" + detail + ")",
          std::string("set TMPDIR to a folder on a disk with room, or ") +
              (settings::current().journal_budget ? "raise --journal-budget" : "give the job more memory")};
}

}  // namespace

Journal::Journal(model::Runtime& runtime)
    : runtime_(runtime),
      mode_(settings::current().recover),
      store_(settings::current()),
      time_(runtime.profile().has(drivers::kUsesHostCores) ? kShareOnCpu : kShareOnAccelerator,
            os::Clock::now()),
      rare_reads_(
          runtime.profile().has(drivers::kUsesHostCores) ? kShareForRareReadsOnCpu : kShareForRareReads,
          os::Clock::now()),
      checkpointer_(runtime, store_),
      budget_(std::min(kFirstBudget, settings::current().journal_budget.value_or(SIZE_MAX))),
      longest_log_(budget_ / 4) {
  if (mode_ == Recover::kOff) with_recovery_off_.emplace(report::CountedTime::As::kUnprotected);
  start_over(std::make_shared<const state::Context>());
}

bool Journal::is_replayable() const {
  return mode_ != Recover::kOff && runtime_.binding().tied_because().empty() && !runtime_.is_lost();
}

void Journal::clear() {
  checkpointer_.cancel();
  is_draining_ = false;
  plan_.reset();
  log_ = {};
  output_.forget();
  cut_time_ = os::Clock::now();
  addresses_ = {};
  adopt(nullptr);
}

void Journal::adopt(std::shared_ptr<const state::Context> context) {
  checkpoint_ = std::move(context);
  checkpoint_time_ = cut_time_;
  next_look_ = cut_time_ + CheckpointSchedule::kShortestInterval;
  checkpoint_bytes_ = 0;
  if (checkpoint_) {
    gaps_.end();
    for (const state::Object& object : checkpoint_->objects) {
      checkpoint_bytes_ += footprint(*object.record);
      if (object.contents) BlobStore::seal(object.contents);
    }
  }
  store_.note_overhead(checkpoint_bytes_ + command_bytes());
}

void Journal::start_over(std::shared_ptr<const state::Context> context) {
  clear();
  if (context) return adopt(std::move(context));
  if (!runtime_.has_context() || runtime_.is_lost()) {
    with_context_.reset();
    with_recovery_off_.reset();
  }
  if (runtime_.has_context() && is_replayable()) return gaps_.begin({"memory ran out", ""});
  gaps_.end();
}

void Journal::abandon(Gap gap) {
  clear();
  gaps_.begin(std::move(gap));
}

void Journal::begin_lapse() {
  has_lapsed_ = true;
  if (is_replayable())
    abandon({"its kernels work in host memory that the program can change at any time",
             "--recover always protects the whole run, at whatever cost"});
}

// Moving a program's state in and out once is forgiven, whatever it costs: the run that pays for it comes
// later.
void Journal::keep_within_time() {
  if (mode_ != Recover::kAuto || !time_.is_overdrawn()) return;
  time_.earn(os::Clock::now());
  if (!time_.is_overdrawn()) return;
  if (bytes_moved_ <= 2 * checkpointer_.survey().all_bytes) return time_.forgive_debt();
  abandon({"journalling its data would slow the program down",
           "--recover always protects the whole run, at whatever cost"});
}

void Journal::keep_within_memory() {
  store_.note_overhead(checkpoint_bytes_ + command_bytes());
  if (command_bytes() <= budget_ || mode_ != Recover::kAuto) return;
  budget_ = store_.budget();
  if (command_bytes() > budget_)
    abandon({"its commands and their output do not fit in the journal's memory",
             "--recover always protects the whole run, at whatever cost"});
}

// A parked context's data is its only copy, so that is never given up.
void Journal::watch_memory() {
  give_back_ = std::make_shared<std::function<void()>>([this, weak = runtime_.weak_from_this()] {
    const std::shared_ptr<model::Compartment> compartment = weak.lock();
    if (!compartment) return;
    const model::ContextLock lock(compartment, std::try_to_lock);
    if (lock) give_back();
  });
  BlobMemory::instance().subscribe(give_back_);
}

void Journal::give_back() {
  const bool is_large = store_.bytes_in_memory() >= kFirstBudget / 4 || is_draining_;
  if (is_large && is_recording() && runtime_.binding().connection() != nullptr)
    abandon({"the job needed the journal's memory", "give the job more memory"});
}

bool Journal::admits(std::size_t bytes) {
  if (bytes < kSmallestChargedTransfer || has_lapsed_ || !is_replayable()) return is_recording();
  if (is_recording()) keep_within_time();
  bytes_moved_ += bytes;
  if (is_recording()) return true;
  time_.earn(os::Clock::now());
  time_.charge_missed_transfer(bytes);
  return false;
}

std::shared_ptr<state::Blob> Journal::blob_for_write(std::size_t bytes) try {
  return store_.allocate(bytes);
} catch (const std::exception& error) {
  abandon(no_room(error.what()));
  return nullptr;
}

std::shared_ptr<state::Blob> Journal::blob_for_read(std::size_t bytes) try {
  return bytes <= (runtime_.verdicts().may_vary() ? kLargestKeptReadWithAtomics : kLargestKeptRead)
             ? store_.allocate(bytes)
             : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

std::shared_ptr<state::Blob> Journal::blob_for_parking(std::size_t bytes) try {
  return store_.allocate(bytes);
} catch (const std::runtime_error&) {
  return std::make_shared<state::Blob>(bytes);
}

std::string Journal::obstacle_to_saving() const {
  const std::size_t bytes = checkpointer_.survey().unsaved_bytes;
  if (store_.room_for(bytes) != BlobStore::Room::kNone) return "";
  return "there is no room for its " + settings::size_text(bytes) + " in memory or on disk; " +
         no_room("").advice;
}

void Journal::print(const wire::Printed& printed) {
  supervisor::print({output_.take(printed.text), printed.through_stdio});
  is_recording() ? keep_within_memory() : output_.forget();
}

void Journal::record(model::Step&& step) {
  if (const auto* created = std::get_if<model::Created>(&step)) {
    const auto* program = std::get_if<state::ProgramRecord>(created->record.get());
    if (program != nullptr && program->recipe.record.basis == state::BuildRecord::Basis::kUnsaved &&
        is_replayable())
      abandon({model::kHasUnsavedProgram, "--recover always saves it at the build"});
  }
  if (const auto* released = std::get_if<model::Released>(&step)) rare_reads_.forget(released->id);
  if (!is_recording()) return;
  if (!give_back_) watch_memory();
  ++progress_;
  if (const auto* recorded = std::get_if<model::RecordedTransfer>(&step)) {
    if (recorded->data) BlobStore::seal(recorded->data);
    if (recorded->digest && runtime_.verdicts().may_vary())
      rare_reads_.note_read(recorded->box.device.object, os::Clock::now());
  }
  log_.add(std::move(step));
  keep_within_memory();
}

bool Journal::needs_timer(bool worker_has_work) const {
  if (!is_replayable()) return mode_ != Recover::kOff && (!is_tied_ || gaps_.needs_update());
  return worker_has_work || !checkpoint_ || !log_.steps().empty() || checkpointer_.has_begun();
}

void Journal::plan_checkpoint(os::Clock::time_point now, bool before_build) {
  CheckpointWork work = checkpointer_.survey();
  if (is_overgrown()) {
    budget_ = store_.budget();
    // A checkpoint lists every object, so with many they must grow further apart.
    longest_log_ =
        std::max(2 * (work.unsaved_bytes + std::min(checkpoint_bytes_, budget_ / 8)),
                 std::min(budget_ / 4, std::max(kShortLog, kLoggedPerSavedByte * work.unsaved_bytes)));
  }
  is_stuck_ = !checkpointer_.plan(work, now);
  next_look_ = now + std::max<os::Clock::duration>(CheckpointSchedule::kShortestInterval / 2,
                                                   (os::Clock::now() - now) * 200);
  if (is_stuck_) return;
  time_.earn(now);
  const os::Clock::duration pause = checkpointer_.schedule().estimate(work).pause;
  // A driver that is building may keep a checkpoint waiting.
  const os::Clock::duration delay = runtime_.calls().empty() ? os::Clock::duration() : kWaitForCalls;
  const bool is_due =
      now - cut_time_ - delay >= checkpointer_.schedule().interval(work, runtime_.verdicts().may_vary()) &&
      (mode_ == Recover::kAlways || time_.can_afford(pause));
  work.method = CheckpointWork::Method::kInPlace;
  if (before_build && checkpointer_.schedule().estimate(work).pause < kPauseBeforeBuild) {
    plan_ = Occasion::kBuild;
  } else if (rare_reads_.call_for_checkpoint(pause, now)) {
    plan_ = Occasion::kRareRead;
  } else if (is_due || is_overgrown()) {
    plan_ = is_due ? Occasion::kSchedule : Occasion::kLongLog;
  }
}

Urgency Journal::wants_checkpoint(bool quiet) {
  if (const std::string held_back = quiet ? output_.end_replay() : ""; !held_back.empty())
    supervisor::print({held_back});
  if (mode_ == Recover::kOff) return Urgency::kNone;
  if (const std::string& tie = runtime_.binding().tied_because();
      !tie.empty() && !std::exchange(is_tied_, true))
    abandon({tie, "faults are still contained, and --recover off hides this line"});
  if (BlobMemory::instance().is_critical()) give_back();
  const bool before_build = std::exchange(build_is_next_, false) && !checkpoint_ && quiet;
  const os::Clock::time_point now = os::Clock::now();
  gaps_.update(now);
  if (checkpointer_.has_begun()) {
    if (!checkpointer_.can_end()) return Urgency::kNone;
    return is_overgrown() ? Urgency::kNow : Urgency::kSoon;
  }
  if (is_tied_ || has_lapsed_ || runtime_.verdicts().has_unsaved_program()) return Urgency::kNone;
  if (checkpoint_ && log_.steps().empty()) return Urgency::kNone;
  if (rare_reads_.take_news() || before_build ||
      (!plan_ && (now >= next_look_ || (is_overgrown() && !is_stuck_))))
    plan_checkpoint(now, before_build);
  if (!plan_) return Urgency::kNone;
  if (is_overgrown()) return Urgency::kNow;
  return plan_ == Occasion::kRareRead ? Urgency::kSoon : Urgency::kWhenQuiet;
}

void Journal::checkpoint() {
  if (checkpointer_.has_begun()) return conclude(checkpointer_.end());
  // The program may have gone on since the plan was made.
  CheckpointWork work = checkpointer_.survey();
  if (!checkpointer_.plan(work, os::Clock::now())) return plan_.reset();
  if (plan_ == Occasion::kBuild) work.method = CheckpointWork::Method::kInPlace;
  addresses_at_cut_ = model::BufferAddresses(runtime_);
  const os::Clock::time_point now = os::Clock::now();
  log_.cut();
  output_.cut();
  rare_reads_.note_cut();
  const std::optional<Checkpointer::Outcome> outcome = checkpointer_.begin(work);
  cut_time_ = now;
  is_draining_ = true;
  if (outcome) conclude(*outcome);
}

void Journal::conclude(const Checkpointer::Outcome& outcome) {
  const bool was_forced = plan_ == Occasion::kLongLog;
  if (plan_ == Occasion::kRareRead) rare_reads_.charge(outcome.pause);
  plan_.reset();
  if (!std::exchange(is_draining_, false)) return;
  if (!outcome.context) {
    if (!checkpoint_) clear();
    cut_time_ = checkpoint_time_;
    return;
  }
  log_.drop_to_cut();
  output_.drop_to_cut();
  adopt(outcome.context);
  addresses_ = std::move(addresses_at_cut_);
  addresses_.search(*checkpoint_, runtime_.binding(), kMostBytesSearchedAtOnce);
  // Those that come by the schedule keep to their share already, so they never end protection.
  time_.earn(os::Clock::now());
  was_forced ? time_.charge(outcome.pause) : time_.charge_up_to_credit(outcome.pause);
  if (was_forced) keep_within_time();
}

void Journal::leave_worker() {
  checkpointer_.discard();
  conclude({});
}

void Journal::search_checkpoint() {
  if (checkpoint_) addresses_.search(*checkpoint_, runtime_.binding());
}

std::shared_ptr<supervisor::Connection> Journal::replay_beside() {
  if (!obstacle().empty()) throw std::runtime_error(obstacle() + (advice().empty() ? "" : "; " + advice()));
  std::shared_ptr<supervisor::Connection> connection = runtime_.lifecycle().acquire_for_replay();
  connection->redirect_output([](const wire::Printed& /*repeated*/) {});
  Replay(history(), *connection).approximately();
  connection->findings().clear();
  return connection;
}

std::string Journal::obstacle() const {
  if (mode_ == Recover::kOff) return "recovery is off";
  if (!runtime_.binding().tied_because().empty())
    return "it cannot be replayed, because " + runtime_.binding().tied_because();
  return checkpoint_ ? "" : "this stretch of the run was unprotected, because " + gaps_.gap().because;
}

std::string Journal::advice() const { return checkpoint_ || !is_replayable() ? "" : gaps_.gap().advice; }

}  // namespace bulkhead::recovery
