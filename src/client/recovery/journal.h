#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/os/clock.h"
#include "base/report/totals.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "client/model/objects/buffer_addresses.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/recovery_policy.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/verifier.h"
#include "client/recovery/blob_store.h"
#include "client/recovery/checkpointer.h"
#include "client/recovery/history.h"
#include "client/recovery/kernel_output.h"
#include "client/recovery/log_arena.h"
#include "client/recovery/map_debt.h"
#include "client/recovery/protection_gaps.h"
#include "client/recovery/retry_limit.h"
#include "client/recovery/step_log.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {

// Keeps what a replay needs to bring a context back: its last checkpoint, and the steps that have finished
// since.
//
// If a step cannot be stored, or MapDebt finds that the program only maps, the journal empties itself. The
// context is then unprotected until the next checkpoint. Call all members under the context's lock.
class Journal final : public model::RecoveryPolicy {
 public:
  explicit Journal(model::Runtime& runtime);

  bool is_recording() const override { return has_log() && is_replayable(); }
  std::shared_ptr<state::Blob> blob_for_write(std::size_t bytes, Lifetime lifetime) override;
  std::shared_ptr<state::Blob> blob_for_read(std::size_t bytes) override;
  std::shared_ptr<state::Blob> blob_for_parking(std::size_t bytes) override;
  std::shared_ptr<state::Blob> blob_for_suspension(std::size_t bytes) override {
    return store_.allocate(bytes);
  }
  void note_map_in_place(std::size_t bytes) override;
  void record(model::Step&& step) override;
  void note_output(const wire::Printed& printed) override;
  void begin_lapse() override;
  void end_lapse() override;
  void start_over(std::shared_ptr<const state::Context> context) override;

  Commands keep_up() override;
  os::Timeout timer(bool worker_has_work) const override;
  void expect_build() override { checkpointer_.expect_build(); }
  void drop_unfinished_checkpoint() override;

  std::string obstacle_to_saving() const override;
  std::string obstacle_to_replay() const override;
  std::shared_ptr<supervisor::Connection> replay_beside() override;
  void recover(const supervisor::Fault& fault) override;

  // What the user can do about the obstacle to a replay, if anything.
  std::string advice() const;
  // What a replay must run. Call it only if obstacle_to_replay() is empty.
  History history() const { return {*checkpoint_, log_.steps()}; }

  KernelOutput& output() { return output_; }
  // Rises with every step that is recorded, so RetryLimit can tell whether the context got on between faults.
  std::uint64_t progress() const { return progress_; }

 private:
  enum class State : std::uint8_t {
    kOff,          // Under --recover off. This state is final.
    kProtected,    // It has a checkpoint, and every step since.
    kUnprotected,  // It is empty, and waits for a checkpoint.
    kRestarting,   // It records steps, but the checkpoint that they follow is still being saved.
    kLapsed,       // It is empty, and no checkpoint would help: the program can change memory unseen.
    kTied,         // The context cannot leave its worker. This state is final.
  };
  // The moment at which a checkpoint was taken, and where the buffers lay then.
  struct Cut {
    model::BufferAddresses addresses;
    os::Clock::time_point time = os::Clock::now();
  };

  // The one function that changes the state.
  void move_to(State next);
  bool has_log() const { return state_ == State::kProtected || state_ == State::kRestarting; }
  bool is_replayable() const;
  std::size_t command_bytes() const { return log_.step_bytes() + output_.bytes(); }

  std::shared_ptr<state::Blob> blob_for_log(std::size_t bytes);
  void clear();
  void abandon(Gap gap);
  void keep_within_memory();
  void watch_memory();
  void give_back();

  void begin_checkpoint();
  void conclude(std::shared_ptr<const state::Context> context);
  void adopt(std::shared_ptr<const state::Context> context);

  model::Runtime& runtime_;
  model::Verifier* const verifier_;
  const bool may_give_up_;  // Under --recover auto.
  BlobStore store_;
  LogArena arena_{store_};
  MapDebt maps_;
  Checkpointer checkpointer_{runtime_, store_};
  ProtectionGaps gaps_;
  RetryLimit retries_;
  // For --summary, until the context is closed or lost.
  std::optional<report::CountedTime> with_context_{report::CountedTime::As::kWithContext};
  std::optional<report::CountedTime> with_recovery_off_;
  std::shared_ptr<std::function<void()>> give_back_;  // BlobMemory calls this when memory is critical.

  State state_ = State::kUnprotected;
  Cut start_;                                         // Where the log begins, or when it was emptied.
  std::shared_ptr<const state::Context> checkpoint_;  // Only while it is protected.
  std::size_t checkpoint_bytes_ = 0;                  // The checkpoint's memory, without its blobs.
  StepLog log_;
  KernelOutput output_;
  std::optional<Cut> next_cut_;  // While a checkpoint that is still wanted is being saved.
  std::uint64_t progress_ = 0;
  std::size_t bytes_logged_ = 0;
};

std::unique_ptr<model::RecoveryPolicy> make_journal(model::Runtime& runtime);

}  // namespace bulkhead::recovery
