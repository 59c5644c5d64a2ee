#pragma once

#include <string>

#include "base/report/report.h"
#include "base/report/status_line.h"
#include "protocol/control/progress.h"

namespace bulkhead::cli {

// Shows a command's progress on stderr. On a terminal it rewrites one line, and erases it at the end.
// Elsewhere it only says when the command waits for a device.
class ProgressLine {
 public:
  void show(const std::string& text) {
    if (!text.starts_with(control::kWaitingForDevice)) return line_.show(text);
    line_.erase();
    report::say(text);
  }

 private:
  report::StatusLine line_;
};

}  // namespace bulkhead::cli
