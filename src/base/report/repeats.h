#pragma once

#include <cstdint>
#include <string>

#include "base/report/host_stack.h"

// Decides what has been said often enough. Any thread may call these.
namespace bulkhead::report {

// True only the first time that this process asks about that subject.
bool is_first_time(const std::string& subject);

// Where a bug has shown. A member that does not apply is left empty.
struct Occasion {
  std::uint64_t build = 0;  // Tells builds of one source apart.
  HostStack stack;
  HostStack other_stack;
};

// Whether a bug is due for a report. It is due once for each place in the program and each of its first few
// builds, and again after start_afresh().
bool is_news(const std::string& subject, const Occasion& occasion = {});

// A new test or notebook cell begins, which must hear of its own bugs.
void start_afresh();
std::uint32_t fresh_starts();

}  // namespace bulkhead::report
