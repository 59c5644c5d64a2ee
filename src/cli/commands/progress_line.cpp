#include "cli/commands/progress_line.h"

#include <unistd.h>

#include <chrono>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/report/report.h"
#include "protocol/control/progress.h"

namespace bulkhead::cli {
namespace {

constexpr std::chrono::milliseconds kUpdateInterval{100};
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

ProgressLine::~ProgressLine() {
  if (is_shown_) os::write_all(STDERR_FILENO, kEraseLine);
}

void ProgressLine::show(const std::string& text) {
  if (text.starts_with(control::kWaitingForDevice)) {
    if (std::exchange(is_shown_, false)) os::write_all(STDERR_FILENO, kEraseLine);
    return report::say(text);
  }
  if (isatty(STDERR_FILENO) == 0 || os::Clock::now() < next_update_) return;
  os::write_all(STDERR_FILENO, kEraseLine + ("bulkhead: " + report::escaped(text)));
  is_shown_ = true;
  next_update_ = os::Clock::now() + kUpdateInterval;
}

}  // namespace bulkhead::cli
