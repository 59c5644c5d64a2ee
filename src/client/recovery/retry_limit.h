#pragma once

#include <cstdint>
#include <utility>

#include "client/supervisor/fault.h"

namespace bulkhead::recovery {

// Limits how often a context is recovered, by counting the faults in a row between which it finished nothing.
class RetryLimit {
 public:
  // Counts one more. False if that is too many to try again.
  bool allow(const supervisor::Fault& fault, std::uint64_t progress) {
    if (std::exchange(progress_, progress) != progress) {
      kills_ = others_ = 0;
      has_moved_ = false;
    }
    return fault.is_external() ? ++kills_ <= kMostKillsInARow : ++others_ <= kMostCrashesInARow;
  }
  int count() const { return kills_ + others_; }
  // Counts afresh, for a context that moves to another device. False if it has moved since its last progress.
  bool allow_move() {
    if (std::exchange(has_moved_, true)) return false;
    kills_ = others_ = 0;
    return true;
  }
  // The context is back, and had no work that could have brought the kills on.
  void forgive_kills() { kills_ = 0; }

 private:
  // A crash that repeats will go on repeating. Kills from outside are independent, so more are forgiven.
  static constexpr int kMostCrashesInARow = 3;
  static constexpr int kMostKillsInARow = 20;

  std::uint64_t progress_ = 0;
  int kills_ = 0;
  int others_ = 0;
  bool has_moved_ = false;
};

}  // namespace bulkhead::recovery
