#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/runtime/runtime.h"
#include "client/recovery/background_checkpoint.h"
#include "client/recovery/blob_store.h"
#include "client/recovery/checkpoint_policy.h"
#include "client/recovery/tuning.h"

namespace bulkhead::recovery {

// Takes one context's checkpoints. It gathers the facts from which occasion_for_checkpoint() decides, waits
// until the context is quiet, and then saves the context's objects.
class Checkpointer {
 public:
  // The facts about the journal that the decision needs.
  struct Log {
    bool can_use_checkpoint = false;
    bool has_checkpoint = false;
    os::Clock::time_point start;
    std::size_t listing_bytes = 0;  // The memory of the journal's checkpoint, without the data.
    std::size_t command_bytes = 0;
    std::size_t data_bytes = 0;
  };
  enum class Next : std::uint8_t { kGoOn, kHoldCommands, kBegin, kEnd };

  Checkpointer(model::Runtime& runtime, BlobStore& store);

  // What a checkpoint would have to save now. This visits every object, so it is not cheap.
  CheckpointWork survey() const;

  void expect_build() { is_build_next_ = true; }
  // Notes a read whose result may vary between runs. A checkpoint may follow it; see CheckpointFacts.
  void note_read(state::Id memory);
  void forget(state::Id object) { last_reads_.erase(object); }

  Next next(const Log& log, os::Clock::time_point now);
  // Call these two when next() has returned kBegin or kEnd. Both throw WorkerFailed. They return null if the
  // checkpoint has failed, and begin() also if it goes on in the background.
  std::shared_ptr<const state::Context> begin();
  std::shared_ptr<const state::Context> end();

  bool has_begun() const { return background_ != nullptr; }
  bool waits_for_quiet() const { return hold_.has_value(); }
  // Drops the planned checkpoint. If one is running in the background, it frees its memory soon, and the
  // caller must ignore its outcome.
  void cancel();
  // Like cancel(), but a background checkpoint has ended and been destroyed when this returns.
  void discard();

 private:
  std::optional<Urgency> urgency(const Log& log, bool is_quiet, os::Clock::time_point now);
  bool is_too_long(const Log& log) const;
  void plan(const Log& log, bool is_build_next, os::Clock::time_point now);
  bool choose_method(os::Clock::time_point now);
  bool begin_in_background();
  void put_off_device_copies();
  std::shared_ptr<const state::Context> take_in_place();
  void conclude(bool is_whole, os::Clock::duration drain);

  model::Runtime& runtime_;
  BlobStore& store_;
  const tuning::Shares& shares_;
  CheckpointCosts costs_;
  std::size_t longest_log_;
  bool is_build_next_ = false;

  // When the checkpoints after rare reads will be back within their share of the time.
  os::Clock::time_point reads_paid_at_ = os::Clock::now() - tuning::kFirstTimeForReads;
  std::unordered_map<state::Id, os::Clock::time_point> last_reads_;
  os::Clock::duration rest_before_read_{};

  // These five describe the latest attempt.
  std::optional<Occasion> plan_;
  std::optional<CheckpointPause> hold_;
  CheckpointWork work_;
  std::unique_ptr<BackgroundCheckpoint> background_;
  os::Clock::duration pause_{};

  // When to gather the facts again. That takes time, so it is not done at every call.
  enum class Look : std::uint8_t { kAtOnce, kIfLogIsTooLong, kWhenDue };
  Look look_ = Look::kIfLogIsTooLong;
  os::Clock::time_point next_look_;
  os::Clock::time_point next_attempt_;
  os::Clock::time_point next_device_copy_;
  os::Clock::duration rest_from_device_copies_ = tuning::kFirstRestFromCopies;
};

}  // namespace bulkhead::recovery
