#pragma once

#include <cstdint>

#include "base/os/toggles.h"

namespace bulkhead::worker {

// Decides whether different kernels may share a check of their guard zones.
//
// A check after every launch says at once which kernel did the damage, but doubles the launches of a program
// that alternates between kernels. So once many have found nothing, one check serves all launches up to the
// next wait. Damage stays until it is seen, so nothing is missed, and the client finds the kernel by
// replaying those launches. After any finding, each kernel has its own check again.
class GuardSchedule {
 public:
  explicit GuardSchedule(bool can_replay) : can_replay_(can_replay) {}

  bool shares_checks() const {
    return can_replay_ && !has_seen_damage_ && clean_checks_ >= kConvincingChecks &&
           os::is_on("shared-guard-checks");
  }
  void note_clean_checks(std::uint64_t count) { clean_checks_ += count; }
  void note_damage() { has_seen_damage_ = true; }
  void reset() { *this = GuardSchedule(can_replay_); }

 private:
  static constexpr std::uint64_t kConvincingChecks = 500;

  bool can_replay_;
  bool has_seen_damage_ = false;
  std::uint64_t clean_checks_ = 0;
};

}  // namespace bulkhead::worker
