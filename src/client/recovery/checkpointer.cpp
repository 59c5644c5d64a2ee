#include "client/recovery/checkpointer.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/os/core_use.h"
#include "base/os/toggles.h"
#include "base/report/trace.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/snapshot.h"
#include "client/model/runtime/runtime.h"
#include "client/recovery/background_checkpoint.h"
#include "client/recovery/blob_memory.h"
#include "client/recovery/blob_store.h"
#include "client/recovery/checkpoint_policy.h"
#include "client/recovery/tuning.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {
using Method = CheckpointWork::Method;

Checkpointer::Checkpointer(model::Runtime& runtime, BlobStore& store)
    : runtime_(runtime),
      store_(store),
      shares_(runtime.profile().has(drivers::kUsesHostCores) ? tuning::kOnCpu : tuning::kOnAccelerator),
      longest_log_(store.budget() / 4) {}

CheckpointWork Checkpointer::survey() const {
  CheckpointWork work{.objects = runtime_.resources().size()};
  for (const model::Resource* resource : runtime_.resources()) {
    const auto* memory = dynamic_cast<const model::Memory*>(resource);
    if (memory == nullptr) continue;
    work.all_bytes += memory->bytes();
    if (!memory->has_unsaved_contents()) continue;
    ++work.unsaved_objects;
    work.unsaved_bytes += memory->size();
  }
  return work;
}

void Checkpointer::note_read(state::Id memory) {
  const os::Clock::time_point now = os::Clock::now();
  const os::Clock::duration rest = now - std::exchange(last_reads_[memory], now);
  if (rest < tuning::kShortestRareRest || reads_paid_at_ > now) return;
  rest_before_read_ = std::max(rest_before_read_, rest);
  look_ = Look::kAtOnce;
}

Checkpointer::Next Checkpointer::next(const Log& log, os::Clock::time_point now) {
  const bool is_quiet = runtime_.scheduler().dispatcher().is_quiet();
  const std::optional<Urgency> wanted = urgency(log, is_quiet, now);
  if (wanted && !is_quiet) {
    if (!hold_) hold_.emplace();
    return hold_->should_hold(*wanted, runtime_.scheduler().graph().is_serial(), now) ? Next::kHoldCommands
                                                                                      : Next::kGoOn;
  }
  hold_.reset();
  if (!wanted) return Next::kGoOn;
  if (has_begun()) return Next::kEnd;
  // The program may have gone on since the plan was made.
  work_ = survey();
  if (!choose_method(now)) plan_.reset();
  return plan_ ? Next::kBegin : Next::kGoOn;
}

// How urgent it is to begin a checkpoint, or to end the one in the background. Empty if neither is due.
std::optional<Urgency> Checkpointer::urgency(const Log& log, bool is_quiet, os::Clock::time_point now) {
  const bool is_build_next = std::exchange(is_build_next_, false) && !log.has_checkpoint && is_quiet;
  if (has_begun() ? !background_->has_ended() : !log.can_use_checkpoint) return std::nullopt;
  if (!has_begun()) {
    const bool is_look_due = now >= std::max(next_look_, log.start + tuning::kShortestInterval) ||
                             (look_ == Look::kIfLogIsTooLong && is_too_long(log));
    if (look_ == Look::kAtOnce || is_build_next || (!plan_ && is_look_due)) plan(log, is_build_next, now);
    if (!plan_) return std::nullopt;
  }
  if (is_too_long(log)) return Urgency::kNow;
  return has_begun() || plan_ == Occasion::kRareRead ? Urgency::kSoon : Urgency::kWhenQuiet;
}

bool Checkpointer::is_too_long(const Log& log) const {
  return log.command_bytes > store_.budget() / 4 || log.command_bytes + log.data_bytes > longest_log_;
}

void Checkpointer::plan(const Log& log, bool is_build_next, os::Clock::time_point now) {
  work_ = survey();
  if (is_too_long(log)) longest_log_ = longest_log(work_, log.listing_bytes, store_.measure_budget());
  const bool is_possible = choose_method(now);
  look_ = is_possible ? Look::kIfLogIsTooLong : Look::kWhenDue;
  next_look_ =
      now + std::max(tuning::kShortestInterval / 2, (os::Clock::now() - now) * tuning::kRestPerSurvey);
  if (!is_possible) return;

  const CheckpointFacts facts{.work = work_,
                              .shares = shares_,
                              .log_age = now - log.start,
                              .results_may_vary = runtime_.verdicts().may_vary(),
                              .rest_before_read = rest_before_read_,
                              .is_log_too_long = is_too_long(log),
                              .is_build_next = is_build_next,
                              .has_calls_pending = !runtime_.calls().empty(),
                              .are_cores_full = os::program_fills_cores()};
  if (const std::optional<Occasion> occasion = occasion_for_checkpoint(facts, costs_)) plan_ = occasion;
}

// Chooses between a checkpoint in place and one in the background. False if none can be taken now.
bool Checkpointer::choose_method(os::Clock::time_point now) {
  if (now < next_attempt_) return false;
  const BlobStore::Room room = store_.room_for(work_.unsaved_bytes);
  work_.is_to_disk = room == BlobStore::Room::kOnDisk;

  const auto& device = runtime_.devices().front()->answers();
  const auto capacity = wire::value_in<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE);
  // On an integrated GPU a copy would take the job's own memory, which no budget counts.
  const bool has_own_memory = !runtime_.shares_host_memory();
  // With several devices, a copy could move the program's objects from one to another.
  const bool copies = os::is_on("background-checkpoints") && has_own_memory &&
                      runtime_.devices().size() == 1 && plan_ != Occasion::kBuild &&
                      work_.unsaved_bytes >= tuning::kSmallestCopy && now >= next_device_copy_ &&
                      static_cast<double>(work_.all_bytes + work_.unsaved_bytes) <=
                          tuning::kFullestDeviceWithCopy * static_cast<double>(capacity);
  work_.method = copies ? Method::kInBackground : Method::kInPlace;
  return room != BlobStore::Room::kNone;
}

std::shared_ptr<const state::Context> Checkpointer::begin() {
  const report::Span span("bulkhead", "checkpoint", work_.unsaved_bytes);
  const os::Clock::time_point start = os::Clock::now();
  rest_before_read_ = {};
  std::shared_ptr<const state::Context> context;
  if (work_.method == Method::kInPlace) {
    context = take_in_place();
  } else if (!begin_in_background()) {
    plan_.reset();
    return nullptr;  // The next plan is for one in place.
  }
  pause_ = os::Clock::now() - start;
  if (!background_) conclude(context != nullptr, {});
  return context;
}

bool Checkpointer::begin_in_background() try {
  background_ = std::make_unique<BackgroundCheckpoint>(runtime_, store_);
  return true;
} catch (const supervisor::WorkerFailed&) {
  throw;
} catch (const std::exception&) {
  put_off_device_copies();
  return false;
}

// The delay doubles each time, so that a device that never has room for a copy gets a checkpoint in place in
// the end.
void Checkpointer::put_off_device_copies() {
  next_device_copy_ = os::Clock::now() + rest_from_device_copies_;
  rest_from_device_copies_ = std::min(2 * rest_from_device_copies_, tuning::kLongestRestFromCopies);
}

std::shared_ptr<const state::Context> Checkpointer::take_in_place() try {
  // While this holds the context's lock, BlobMemory cannot empty the journal. So the snapshot itself stops if
  // memory becomes critical.
  const auto stop_if_critical = [](std::size_t /*bytes*/) {
    if (BlobMemory::instance().is_critical()) throw std::bad_alloc();
  };
  return std::make_shared<const state::Context>(model::snapshot(
      runtime_, [this](std::size_t bytes) { return store_.allocate(bytes); }, stop_if_critical));
} catch (const supervisor::WorkerFailed&) {
  throw;
} catch (const std::exception&) {
  return nullptr;
}

std::shared_ptr<const state::Context> Checkpointer::end() {
  const report::Span span("bulkhead", "checkpoint");
  const os::Clock::time_point start = os::Clock::now();
  std::shared_ptr<const state::Context> context = background_->take_result();
  const os::Clock::duration drain = background_->drain_time();
  if (background_->gave_way()) put_off_device_copies();
  background_.reset();
  pause_ += os::Clock::now() - start;
  conclude(context != nullptr, drain);
  return context;
}

void Checkpointer::conclude(bool is_whole, os::Clock::duration drain) {
  if (is_whole) {
    pause_ = costs_.note(work_, {pause_, drain});
    if (work_.method == Method::kInBackground) rest_from_device_copies_ = tuning::kFirstRestFromCopies;
  } else {
    next_attempt_ =
        os::Clock::now() + std::max(tuning::kShortestInterval, pause_ * tuning::kRestPerFailedCheckpoint);
  }
  if (std::exchange(plan_, std::nullopt) != Occasion::kRareRead) return;
  reads_paid_at_ = std::max(reads_paid_at_, os::Clock::now() - tuning::kMostTimeForReads) +
                   std::chrono::duration_cast<os::Clock::duration>(pause_ / shares_.rare_reads);
}

void Checkpointer::cancel() {
  plan_.reset();
  if (background_) background_->cancel();
}

void Checkpointer::discard() {
  plan_.reset();
  hold_.reset();
  background_.reset();
}

}  // namespace bulkhead::recovery
