#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/os/clock.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "client/model/objects/buffer_addresses.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/recovery_policy.h"
#include "client/model/runtime/runtime.h"
#include "client/recovery/blob_store.h"
#include "client/recovery/checkpointer.h"
#include "client/recovery/history.h"
#include "client/recovery/kernel_output.h"
#include "client/recovery/protection_gaps.h"
#include "client/recovery/rare_reads.h"
#include "client/recovery/step_log.h"
#include "client/recovery/time_budget.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {

// A context's last checkpoint and the steps finished since, kept within a budget of time and memory.
//
// A step that cannot be paid for, or stored, empties the journal. The context is then unprotected until the
// next checkpoint. All members are for the holder of the context's lock.
class Journal {
 public:
  explicit Journal(model::Runtime& runtime);

  // See model::RecoveryPolicy for these.
  bool admits(std::size_t bytes);
  std::shared_ptr<state::Blob> blob_for_write(std::size_t bytes);
  std::shared_ptr<state::Blob> blob_for_read(std::size_t bytes);
  std::shared_ptr<state::Blob> blob_for_parking(std::size_t bytes);
  std::shared_ptr<state::Blob> blob_for_suspension(std::size_t bytes) { return store_.allocate(bytes); }
  std::string obstacle_to_saving() const;
  void charge(std::size_t bytes, os::Clock::duration time) { time_.charge_transfer(bytes, time); }
  void charge_staged(std::size_t bytes, os::Clock::duration time) {
    time_.charge_staged_transfer(bytes, time);
  }
  void record(model::Step&& step);
  model::RecoveryPolicy::Urgency wants_checkpoint(bool quiet);
  void checkpoint();
  bool needs_timer(bool worker_has_work) const;
  void expect_build() { build_is_next_ = true; }
  void leave_worker();
  std::shared_ptr<supervisor::Connection> replay_beside();
  void begin_lapse();
  void end_lapse() { has_lapsed_ = false; }
  void start_over(std::shared_ptr<const state::Context> context);

  // Call it before a replay. It may find an obstacle that takes too long to look for while the program runs.
  void search_checkpoint();
  // Why the context cannot be replayed now; empty if it can.
  std::string obstacle() const;
  // What the user can do about that, if anything.
  std::string advice() const;
  // There must be no obstacle.
  History history() const { return {*checkpoint_, log_.steps()}; }

  // Passes on what the context's own worker has printed.
  void print(const wire::Printed& printed);
  KernelOutput& output() { return output_; }
  // Rises with every step that the worker finishes.
  std::uint64_t progress() const { return progress_; }

 private:
  // Why a checkpoint is to be taken, or is being drained.
  enum class Occasion : std::uint8_t { kSchedule, kLongLog, kBuild, kRareRead };

  // The journal runs while a checkpoint is drained, even if there is no earlier one.
  bool is_recording() const { return (checkpoint_ || is_draining_) && is_replayable(); }
  bool is_replayable() const;
  void clear();
  void abandon(Gap gap);
  void keep_within_time();
  void keep_within_memory();
  void watch_memory();
  void give_back();
  void plan_checkpoint(os::Clock::time_point now, bool before_build);
  void conclude(const Checkpointer::Outcome& outcome);
  void adopt(std::shared_ptr<const state::Context> context);
  std::size_t command_bytes() const { return log_.step_bytes() + output_.bytes(); }
  bool is_overgrown() const {
    return command_bytes() > budget_ / 4 || command_bytes() + log_.data_bytes() > longest_log_;
  }

  model::Runtime& runtime_;
  const settings::Recover mode_;
  BlobStore store_;
  TimeBudget time_;
  RareReads rare_reads_;
  Checkpointer checkpointer_;
  ProtectionGaps gaps_;
  // For --summary, until the context is closed or lost.
  std::optional<report::CountedTime> with_context_{report::CountedTime::As::kWithContext};
  std::optional<report::CountedTime> with_recovery_off_;
  std::shared_ptr<std::function<void()>> give_back_;  // For BlobMemory to call.

  std::shared_ptr<const state::Context> checkpoint_;  // Null while unprotected.
  std::size_t checkpoint_bytes_ = 0;                  // Without its blobs.
  model::BufferAddresses addresses_;                  // At the checkpoint.
  model::BufferAddresses addresses_at_cut_;
  os::Clock::time_point checkpoint_time_;
  StepLog log_;
  KernelOutput output_;
  std::uint64_t progress_ = 0;
  std::size_t bytes_moved_ = 0;
  bool is_tied_ = false;

  std::optional<Occasion> plan_;
  bool is_draining_ = false;  // A checkpoint that is still wanted.
  os::Clock::time_point cut_time_;
  os::Clock::time_point next_look_;
  bool build_is_next_ = false;
  bool has_lapsed_ = false;
  bool is_stuck_ = false;  // The latest look found that no checkpoint can be taken.
  // These two are brought up to date whenever a checkpoint is considered.
  std::size_t budget_;
  std::size_t longest_log_;
};

}  // namespace bulkhead::recovery
