#include "base/report/status_line.h"

#include <unistd.h>

#include <chrono>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/report/report.h"

namespace bulkhead::report {
namespace {

constexpr std::chrono::milliseconds kUpdateInterval{100};
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

void StatusLine::show(const std::string& text) {
  if (isatty(STDERR_FILENO) == 0 || os::Clock::now() < next_update_) return;
  os::write_all(STDERR_FILENO, kEraseLine + ("bulkhead: " + escaped(text)));
  is_shown_ = true;
  next_update_ = os::Clock::now() + kUpdateInterval;
}

void StatusLine::erase() {
  if (std::exchange(is_shown_, false)) os::write_all(STDERR_FILENO, kEraseLine);
}

}  // namespace bulkhead::report
