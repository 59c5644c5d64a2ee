#pragma once

#include <unordered_map>

#include "model/replay/replayer.h"
#include "model/runtime/recovery_policy.h"
#include "model/runtime/runtime.h"
#include "recovery/kernel_output.h"
#include "settings/settings.h"

namespace bulkhead::recovery {

// A context's last checkpoint and the steps finished since, kept within a budget of time and memory.
//
// Under --recover auto, upkeep is paid from a share of the time that passes. A step that cannot be paid for
// empties the journal, and the context is unprotected until a checkpoint can be.
class Journal {
 public:
  explicit Journal(model::Runtime& runtime);

  bool admits(std::size_t bytes, bool to_host);
  std::shared_ptr<state::Blob> new_blob(std::size_t bytes);
  void record(model::Step&& step);

  model::RecoveryPolicy::Urgency wants_checkpoint(bool quiet);
  void checkpoint();
  void expect_build() { build_is_next_ = true; }
  void start_over(std::shared_ptr<const state::Context> context);

  // Why the context cannot be replayed now; empty if it can.
  std::string obstacle() const;
  // What the user can do about that, if anything.
  std::string advice() const;
  // Throws as Replayer does.
  void replay(model::Replayer& replayer) const;

  // Passes on what the context's own worker has printed.
  void print(const wire::Printed& printed);
  KernelOutput& output() { return output_; }

  os::Clock::duration age() const { return os::Clock::now() - checkpoint_time_; }
  // Rises with every step that the worker finishes.
  std::uint64_t progress() const { return progress_; }

 private:
  struct Estimate {
    os::Clock::duration time{};
    std::size_t bytes = 0;
  };

  bool is_kept() const { return checkpoint_ && is_replayable(); }
  bool is_replayable() const;
  void abandon(const char* because);
  void earn(os::Clock::time_point now);
  Estimate estimate_checkpoint() const;
  std::shared_ptr<state::Blob> allocate(std::size_t bytes);
  std::shared_ptr<state::Blob> spill(std::size_t bytes);
  bool cancels_unused_program(const model::Step& step);
  std::size_t log_bytes() const { return step_bytes_ + output_.bytes(); }
  std::size_t bytes_held() const { return *blob_bytes_ + checkpoint_bytes_ + log_bytes(); }

  model::Runtime& runtime_;
  const settings::Recover mode_;
  const std::size_t budget_;

  std::shared_ptr<const state::Context> checkpoint_;  // Null while unprotected.
  model::Steps steps_;
  const char* unprotected_because_ = "memory ran out";
  std::size_t step_bytes_ = 0;
  std::size_t logged_data_ = 0;
  std::shared_ptr<std::atomic<std::size_t>> blob_bytes_;  // In memory, wherever the blobs now are.
  KernelOutput output_;
  std::size_t checkpoint_bytes_ = 0;                                     // Without its blobs.
  std::unordered_map<state::Id, std::size_t> programs_without_kernels_;  // Their positions in steps_.
  std::shared_ptr<os::Mapping> spill_file_;
  std::size_t spill_file_used_ = 0;
  std::uint64_t progress_ = 0;

  os::Clock::duration credit_;
  os::Clock::time_point earned_until_;
  os::Clock::time_point checkpoint_time_;
  os::Clock::time_point next_look_;
  bool build_is_next_ = false;
  bool due_ = false;
};

}  // namespace bulkhead::recovery
