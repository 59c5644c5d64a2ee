#pragma once

#include <optional>
#include <string>

#include "base/os/clock.h"
#include "base/report/totals.h"
#include "base/report/trace.h"

namespace bulkhead::recovery {

// Why a context has no journal, and what the user can do about that.
struct Gap {
  std::string because;
  std::string advice;
};

// Tells the user, and the trace, of the stretches in which a context is unprotected.
class ProtectionGaps {
 public:
  void begin(Gap gap);
  void end();
  // Call it now and then, while needs_update().
  void update(os::Clock::time_point now);
  bool needs_update() const { return counted_until_ && !is_announced_; }

  // The latest one.
  const Gap& gap() const { return gap_; }

 private:
  void count_until(os::Clock::time_point now);

  Gap gap_{"memory ran out", ""};
  std::optional<os::Clock::time_point> counted_until_;  // Empty while the context is protected.
  os::Clock::duration total_{};
  std::optional<report::CountedTime> for_summary_;
  bool is_announced_ = false;
  report::Track track_{"protection", true};
};

}  // namespace bulkhead::recovery
