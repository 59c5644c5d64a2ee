#pragma once

#include <string>

#include "base/os/clock.h"

namespace bulkhead::report {

// One line on stderr that is rewritten in place, and erased at the end. It shows only on a terminal.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { erase(); }

  void show(const std::string& text);
  void erase();

 private:
  bool is_shown_ = false;
  os::Clock::time_point next_update_;
};

}  // namespace bulkhead::report
