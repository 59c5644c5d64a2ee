#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "base/os/clock.h"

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

struct CheckpointCost {
  os::Clock::duration pause{};  // For which the program's commands wait.
  os::Clock::duration drain{};
};

// Says how often to take checkpoints: often enough to keep a replay short, as far as their share of the time
// allows. Costs come from a model, which the latest measurement corrects.
class CheckpointSchedule {
 public:
  static constexpr os::Clock::duration kShortestInterval = std::chrono::milliseconds(100);

  explicit CheckpointSchedule(double share) : share_(share) {}

  CheckpointCost estimate(const CheckpointWork& work) const;
  // Where results `may_vary`, a shorter replay is less likely to differ.
  os::Clock::duration interval(const CheckpointWork& work, bool may_vary = false) const;
  // Returns the pause as it was counted. One far above the estimate is likely to be chance, and counts only
  // in part.
  os::Clock::duration note(const CheckpointWork& work, CheckpointCost measured);

 private:
  struct Sample {
    CheckpointCost modelled;
    CheckpointCost measured;
  };

  static std::size_t kind_of(const CheckpointWork& work);

  double share_;
  std::array<Sample, 4> latest_{};  // By method, to memory and to disk.
};

}  // namespace bulkhead::recovery
