#include "base/os/spare_cores.h"

#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/os/read.h"
#include "base/os/text.h"

namespace bulkhead::os {
namespace {

using namespace std::chrono_literals;

// Linux gives idle time in hundredths of a second.
constexpr auto kSpareWindow = 100ms;
// Under a steady load, a caller that backs off seems to have room again. This keeps its tries rare.
constexpr auto kPauseAfterShortage = 1s;

}  // namespace

bool SpareCores::exist(Time now, const std::function<Time()>& spare) {
  if (now - window_start_ < kSpareWindow) return exist_;
  const Time total = spare();
  const Time in_window = total - std::exchange(spare_at_start_, total);
  const bool is_enough = 4 * in_window >= cores_ * (now - std::exchange(window_start_, now));
  if (exist_ && !is_enough) none_until_ = now + kPauseAfterShortage;
  exist_ = is_enough && now >= none_until_;
  return exist_;
}

std::chrono::nanoseconds spare_time() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const std::chrono::nanoseconds own = std::clock() * (std::chrono::nanoseconds(1s) / CLOCKS_PER_SEC);
  return own + idle_time_in(read_file("/proc/stat"), cores);
}

std::chrono::nanoseconds idle_time_in(std::string_view statistics, const cpu_set_t& cores) {
  long ticks = 0;
  for (const std::string& line : split(statistics, '\n')) {
    if (line.starts_with("cpu ")) continue;  // The sum over all cores.
    unsigned core = 0;
    long idle = 0;
    long waiting_for_disk = 0;
    // NOLINTNEXTLINE(cert-err34-c,bugprone-unchecked-string-to-number-conversion): Linux wrote them.
    if (std::sscanf(line.c_str(), "cpu%u %*d %*d %*d %ld %ld", &core, &idle, &waiting_for_disk) == 3 &&
        CPU_ISSET(core, &cores))
      ticks += idle + waiting_for_disk;
  }
  return ticks * (std::chrono::nanoseconds(1s) / sysconf(_SC_CLK_TCK));
}

}  // namespace bulkhead::os
