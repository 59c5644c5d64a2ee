#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/os/clock.h"
#include "client/recovery/tuning.h"

// When to take a checkpoint, and how. Nothing here reads a clock or knows a context.
namespace bulkhead::recovery {

// What a checkpoint would have to do.
struct CheckpointWork {
  enum class Method : std::uint8_t {
    kInPlace,       // The program's commands wait while the objects are read.
    kInBackground,  // They wait only for a copy on the device, which is then drained beside them.
  };

  std::size_t objects = 0;
  std::size_t unsaved_objects = 0;
  std::size_t unsaved_bytes = 0;
  std::size_t all_bytes = 0;  // Of the memory objects.
  Method method = Method::kInPlace;
  bool is_to_disk = false;
};

// How long a checkpoint takes, in the foreground and in the background.
struct CheckpointCost {
  os::Clock::duration pause{};  // For which the program's commands wait.
  os::Clock::duration drain{};
};

// Estimates what checkpoints cost, from a model and from the latest of each kind.
class CheckpointCosts {
 public:
  CheckpointCost estimate(const CheckpointWork& work) const;
  // Returns the pause as it was counted, which is only in part if it lies far above the estimate.
  os::Clock::duration note(const CheckpointWork& work, CheckpointCost measured);

 private:
  struct Sample {
    CheckpointCost modelled;
    CheckpointCost measured;
  };

  static std::size_t kind_of(const CheckpointWork& work);

  std::array<Sample, 4> latest_{};  // By method, to memory and to disk.
};

// Everything that occasion_for_checkpoint() decides from.
struct CheckpointFacts {
  CheckpointWork work;
  tuning::Shares shares = tuning::kOnAccelerator;
  os::Clock::duration log_age{};

  // A read before a checkpoint can no longer contradict a replay. So where results may vary between runs, a
  // checkpoint follows each read of memory that is read rarely enough, such as a simulation's energy.
  bool results_may_vary = false;
  os::Clock::duration rest_before_read{};  // The longest, of the reads in the log.

  bool is_log_too_long = false;
  bool is_build_next = false;  // And the context is unprotected, although a compiler may crash.
  bool has_calls_pending = false;
  bool are_cores_full = false;  // A drain then takes cores from the program, and stalls it as a pause does.
};

enum class Occasion : std::uint8_t { kSchedule, kLongLog, kBuild, kRareRead };

// The decision: why a checkpoint should be taken now, if it should.
std::optional<Occasion> occasion_for_checkpoint(const CheckpointFacts& facts, const CheckpointCosts& costs);

// The schedule's: short enough to keep a replay short, as far as the checkpoints' share of the time allows.
os::Clock::duration checkpoint_interval(const CheckpointFacts& facts, const CheckpointCosts& costs);

// The size at which a log calls for a checkpoint. `listing_bytes` is the memory of one without its data.
std::size_t longest_log(const CheckpointWork& work, std::size_t listing_bytes, std::size_t budget);

// How long a checkpoint that is due can wait for its context to become quiet.
enum class Urgency : std::uint8_t { kWhenQuiet, kSoon, kNow };

// Decides when to hold new commands back, for a program that never lets its context become quiet by itself.
//
// Under kWhenQuiet the context first gets a while to do so. With one in-order queue a pause costs nothing,
// since what is held could not have run yet. Otherwise it delays independent work, and a running kernel may
// even be waiting for that work. So such a pause is given up when it lasts, and tried again later with more
// patience. Under kNow it has the most patience at once.
class CheckpointPause {
 public:
  // `is_serial` says that the context's commands can only run one at a time.
  bool should_hold(Urgency urgency, bool is_serial, os::Clock::time_point now);

 private:
  std::optional<os::Clock::time_point> wanted_since_;
  std::optional<os::Clock::time_point> delaying_since_;
  os::Clock::time_point next_try_;
  os::Clock::duration patience_ = tuning::kFirstPatience;
};

}  // namespace bulkhead::recovery
