#include "cli/progress_line.h"

#include <unistd.h>

#include <chrono>
#include <string>
#include <utility>

#include "control/progress.h"
#include "os/doorbell.h"
#include "os/fd.h"
#include "report/report.h"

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
