#include "client/recovery/journal.h"

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "base/os/clock.h"
#include "base/os/invariant.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/model/objects/buffer_addresses.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/verdicts.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/recovery_policy.h"
#include "client/model/scheduling/verifier.h"
#include "client/recovery/blob_memory.h"
#include "client/recovery/fault_handler.h"
#include "client/recovery/log_arena.h"
#include "client/recovery/protection_gaps.h"
#include "client/recovery/replay.h"
#include "client/recovery/step_log.h"
#include "client/recovery/tuning.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/output.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {
namespace {

using settings::Recover;

// The data of reads up to these sizes is kept, so that it can be put back if a replay gives other data. That
// is likely only with atomics, so the limit is higher for those.
constexpr std::size_t kLargestKeptRead = std::size_t{64} << 10;
constexpr std::size_t kLargestKeptReadWithAtomics = std::size_t{16} << 20;
// The most of a new checkpoint that is searched for stored addresses, since the program waits meanwhile.
constexpr std::size_t kMostBytesSearchedAtOnce = std::size_t{2} << 20;
// When memory is short, a journal that holds less than this is kept, since dropping it would not help.
constexpr std::size_t kSmallestWorthGivingBack = std::size_t{1} << 20;
constexpr std::chrono::milliseconds kIntervalOfUpkeep{250};
constexpr const char* kAdviseAlways = "--recover always protects the whole run, at whatever cost";

Gap no_room(const std::string& detail) {
  return {"the journal has no room in memory or on disk (" + detail + ")",
          std::string("set TMPDIR to a folder on a disk with room, or ") +
              (settings::current().journal_budget ? "raise --journal-budget" : "give the job more memory")};
}

}  // namespace

std::unique_ptr<model::RecoveryPolicy> make_journal(model::Runtime& runtime) {
  return std::make_unique<Journal>(runtime);
}

Journal::Journal(model::Runtime& runtime)
    : runtime_(runtime),
      verifier_(runtime.verifier()),
      may_give_up_(settings::current().recover == Recover::kAuto),
      store_(settings::current()) {
  if (settings::current().recover == Recover::kOff) {
    move_to(State::kOff);
    with_recovery_off_.emplace(report::CountedTime::As::kUnprotected);
  }
  start_over(std::make_shared<const state::Context>());
}

void Journal::move_to(State next) {
  using enum State;
  const bool is_legal = state_ == kUnprotected ||
                        (has_log() && (next == kProtected || next == kUnprotected)) ||
                        (state_ == kLapsed && (next == kUnprotected || next == kTied));
  if (!is_legal) os::invariant_broken("a journal has made an illegal change of state");
  state_ = next;
}

// A tie or a loss counts at once, although state_ follows only at the next keep_up().
bool Journal::is_replayable() const {
  return state_ != State::kOff && runtime_.binding().tied_because().empty() && !runtime_.is_lost();
}

void Journal::clear() {
  if (has_log()) move_to(State::kUnprotected);
  checkpointer_.cancel();
  next_cut_.reset();
  start_ = {};
  checkpoint_.reset();
  checkpoint_bytes_ = 0;
  log_ = {};
  output_.forget();
  store_.note_overhead(command_bytes());
  if (verifier_ != nullptr) verifier_->cleared();
}

void Journal::adopt(std::shared_ptr<const state::Context> context) {
  checkpoint_bytes_ = 0;
  for (const state::Object& object : context->objects) {
    checkpoint_bytes_ += footprint(*object.record);
    if (object.contents) BlobStore::seal(object.contents);
  }
  store_.note_overhead(checkpoint_bytes_ + command_bytes());
  if (state_ != State::kUnprotected && !has_log()) return;  // A parked context's data only needs sealing.
  move_to(State::kProtected);
  checkpoint_ = std::move(context);
  if (verifier_ != nullptr) verifier_->saved(checkpoint_);
  gaps_.end();
}

void Journal::start_over(std::shared_ptr<const state::Context> context) {
  clear();
  if (context && verifier_ != nullptr) verifier_->cut();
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
  if (!is_replayable()) return;
  abandon({"its kernels work in host memory that the program can change at any time", kAdviseAlways});
  move_to(State::kLapsed);
}

void Journal::end_lapse() {
  if (state_ == State::kLapsed) move_to(State::kUnprotected);
}

void Journal::keep_within_memory() {
  store_.note_overhead(checkpoint_bytes_ + command_bytes());
  if (may_give_up_ && command_bytes() > store_.budget() && command_bytes() > store_.measure_budget())
    abandon({"its commands and their output do not fit in the journal's memory", kAdviseAlways});
}

// Lets BlobMemory empty this journal when memory is critical. A parked context's data is never given up,
// because it is the only copy.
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
  const bool is_large = store_.bytes_in_memory() >= kSmallestWorthGivingBack || next_cut_;
  if (is_large && is_recording() && runtime_.binding().connection() != nullptr)
    abandon({"the job needed the journal's memory", "give the job more memory"});
}

void Journal::note_map_in_place(std::size_t bytes) {
  if (!may_give_up_) return;
  maps_.add(bytes, [this] { return checkpointer_.survey().all_bytes; });
  if (maps_.is_too_high() && is_recording())
    abandon(
        {"the program maps far more data than its kernels work on, and journalling that would slow it down",
         kAdviseAlways});
}

// A context that has moved little data does not take a whole chunk.
std::shared_ptr<state::Blob> Journal::blob_for_log(std::size_t bytes) {
  bytes_logged_ += bytes;
  return bytes_logged_ > LogArena::kChunkBytes ? arena_.allocate(bytes) : store_.allocate(bytes);
}

std::shared_ptr<state::Blob> Journal::blob_for_write(std::size_t bytes, Lifetime lifetime) try {
  return lifetime == Lifetime::kOfLog ? blob_for_log(bytes) : store_.allocate(bytes);
} catch (const std::exception& error) {
  abandon(no_room(error.what()));
  return nullptr;
}

std::shared_ptr<state::Blob> Journal::blob_for_read(std::size_t bytes) try {
  return bytes <= (runtime_.verdicts().may_vary() ? kLargestKeptReadWithAtomics : kLargestKeptRead)
             ? blob_for_log(bytes)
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

void Journal::note_output(const wire::Printed& printed) {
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
  if (const auto* released = std::get_if<model::Released>(&step)) checkpointer_.forget(released->id);
  if (const state::Launch* launch = model::launch_in(step)) maps_.repay(*launch);
  if (!is_recording()) return;
  if (!give_back_) watch_memory();
  ++progress_;
  if (const auto* recorded = std::get_if<model::RecordedTransfer>(&step)) {
    if (recorded->data) LogArena::seal(recorded->data);
    if (recorded->digest && runtime_.verdicts().may_vary())
      checkpointer_.note_read(recorded->box.device.object);
  }
  if (verifier_ != nullptr) verifier_->recorded(step);
  log_.add(std::move(step));
  keep_within_memory();
}

os::Timeout Journal::timer(bool worker_has_work) const {
  if (checkpointer_.waits_for_quiet()) return tuning::kFirstPatience;
  const bool has_upkeep =
      is_replayable() ? worker_has_work || !checkpoint_ || !log_.steps().empty() || checkpointer_.has_begun()
                      : state_ != State::kOff && (state_ != State::kTied || gaps_.needs_update());
  return has_upkeep ? os::Timeout(kIntervalOfUpkeep) : std::nullopt;
}

Journal::Commands Journal::keep_up() {
  if (runtime_.scheduler().dispatcher().is_quiet()) {
    if (const std::string held_back = output_.end_replay(); !held_back.empty())
      supervisor::print({held_back});
  }
  if (state_ == State::kOff) return Commands::kMayStart;
  if (const std::string& tie = runtime_.binding().tied_because(); !tie.empty() && state_ != State::kTied) {
    abandon({tie, "faults are still contained, and --recover off hides this line"});
    move_to(State::kTied);
  }
  if (BlobMemory::instance().is_critical()) give_back();
  const os::Clock::time_point now = os::Clock::now();
  gaps_.update(now);

  const bool has_news = state_ == State::kUnprotected ? !maps_.is_too_high() : !log_.steps().empty();
  const Checkpointer::Next next =
      checkpointer_.next({.can_use_checkpoint = has_news && !runtime_.verdicts().has_unsaved_program(),
                          .has_checkpoint = state_ == State::kProtected,
                          .start = start_.time,
                          .listing_bytes = checkpoint_bytes_,
                          .command_bytes = command_bytes(),
                          .data_bytes = log_.data_bytes()},
                         now);
  if (next == Checkpointer::Next::kBegin) begin_checkpoint();
  if (next == Checkpointer::Next::kEnd) conclude(checkpointer_.end());
  return next == Checkpointer::Next::kHoldCommands ? Commands::kMustWait : Commands::kMayStart;
}

void Journal::begin_checkpoint() {
  if (verifier_ != nullptr && verifier_->withholds_results()) verifier_->settle();
  next_cut_ = Cut{model::BufferAddresses(runtime_)};
  if (verifier_ != nullptr) verifier_->cut();
  log_.cut();
  output_.cut();
  if (state_ == State::kUnprotected) move_to(State::kRestarting);
  std::shared_ptr<const state::Context> context = checkpointer_.begin();
  if (!checkpointer_.has_begun()) conclude(std::move(context));
}

// `context` is null if the checkpoint has failed.
void Journal::conclude(std::shared_ptr<const state::Context> context) {
  std::optional<Cut> cut = std::exchange(next_cut_, std::nullopt);
  if (!cut) return;
  if (!context) {
    if (verifier_ != nullptr) verifier_->saved(nullptr);
    if (state_ == State::kRestarting) clear();
    return;
  }
  start_ = std::move(*cut);
  log_.drop_to_cut();
  output_.drop_to_cut();
  adopt(std::move(context));
  start_.addresses.search(*checkpoint_, runtime_.binding(), kMostBytesSearchedAtOnce);
}

void Journal::drop_unfinished_checkpoint() {
  checkpointer_.discard();
  conclude(nullptr);
}

void Journal::recover(const supervisor::Fault& fault) {
  drop_unfinished_checkpoint();
  // Only now is the whole checkpoint searched for stored addresses, as that is too slow while the program
  // runs.
  if (checkpoint_) start_.addresses.search(*checkpoint_, runtime_.binding());
  FaultHandler(runtime_, *this, retries_, fault).run();
}

std::shared_ptr<supervisor::Connection> Journal::replay_beside() {
  if (const std::string obstacle = obstacle_to_replay(); !obstacle.empty())
    throw std::runtime_error(obstacle + (advice().empty() ? "" : "; " + advice()));
  std::shared_ptr<supervisor::Connection> connection = runtime_.lifecycle().acquire_for_replay();
  connection->redirect_output([](const wire::Printed& /*repeated*/) {});
  Replay(history(), *connection).approximately();
  connection->findings().clear();
  return connection;
}

std::string Journal::obstacle_to_replay() const {
  if (state_ == State::kOff) return "recovery is off";
  if (!runtime_.binding().tied_because().empty())
    return "it cannot be replayed, because " + runtime_.binding().tied_because();
  return checkpoint_ ? "" : "this stretch of the run was unprotected, because " + gaps_.gap().because;
}

std::string Journal::advice() const { return checkpoint_ || !is_replayable() ? "" : gaps_.gap().advice; }

}  // namespace bulkhead::recovery
