#pragma once

#include <string>

#include "base/os/clock.h"

namespace bulkhead::cli {

// On a terminal, one line of stderr that is rewritten, and erased at the end. Elsewhere, only a wait for a
// device is told.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const std::string& text);

 private:
  bool is_shown_ = false;
  os::Clock::time_point next_update_;
};

}  // namespace bulkhead::cli
