#pragma once

#include <string>

#include "base/os/clock.h"

namespace bulkhead::cli {

// Shows a command's progress on stderr. On a terminal it rewrites one line, and erases it at the end.
// Elsewhere it only says when the command waits for a device.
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
