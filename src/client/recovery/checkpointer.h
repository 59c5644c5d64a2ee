#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "client/model/runtime/runtime.h"
#include "client/recovery/background_checkpoint.h"
#include "client/recovery/blob_store.h"
#include "client/recovery/checkpoint_schedule.h"

namespace bulkhead::recovery {

// Takes one context's checkpoints: says when one is worth its cost, chooses the method, and carries it out.
class Checkpointer {
 public:
  // How an attempt has ended.
  struct Outcome {
    std::shared_ptr<const state::Context> context;  // Null if it has failed.
    os::Clock::duration pause{};
  };

  Checkpointer(model::Runtime& runtime, BlobStore& store);

  // What a checkpoint would have to do now. This takes time for each object.
  CheckpointWork survey() const;
  // Completes `work` with how it would be done. False if it cannot be now.
  bool plan(CheckpointWork& work, os::Clock::time_point now) const;
  const CheckpointSchedule& schedule() const { return schedule_; }

  // These two need a quiet context, and throw WorkerFailed. Nothing comes back if it goes on in the
  // background.
  std::optional<Outcome> begin(const CheckpointWork& work);
  Outcome end();

  bool has_begun() const { return background_ != nullptr; }
  bool can_end() const { return background_->has_ended(); }
  // The one in the background frees its memory soon, and will fail.
  void cancel();
  // The same, but it has gone when this returns.
  void discard() { background_.reset(); }

 private:
  static constexpr os::Clock::duration kFirstRest = std::chrono::milliseconds(500);
  bool begin_in_background();
  void put_off_device_copies();
  std::shared_ptr<const state::Context> take_in_place();
  Outcome conclude(std::shared_ptr<const state::Context> context, os::Clock::duration drain);

  model::Runtime& runtime_;
  BlobStore& store_;
  CheckpointSchedule schedule_;
  std::unique_ptr<BackgroundCheckpoint> background_;
  CheckpointWork work_;          // Of the latest attempt,
  os::Clock::duration pause_{};  // and how long it has held the program up.
  os::Clock::time_point next_attempt_;
  os::Clock::time_point next_device_copy_;
  os::Clock::duration rest_from_device_copies_ = kFirstRest;
};

}  // namespace bulkhead::recovery
