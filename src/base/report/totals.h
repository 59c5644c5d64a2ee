#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/os/clock.h"
#include "base/report/host_stack.h"
#include "base/report/kind.h"

// What --summary adds up in each process. Any thread may add, and nothing is counted without that flag.
namespace bulkhead::report {

// How often something happened, and for how long in all.
struct Tally {
  std::uint64_t count = 0;
  std::chrono::nanoseconds time{};
  std::uint64_t bytes = 0;
  std::string site;  // Where the program first did it.

  Tally& operator+=(const Tally& other);
};

// The launches that share a row of the summary.
struct LaunchKind {
  std::string kernel;                 // Empty for all kernels beyond the limit.
  std::uint64_t program = 0;          // A hash of its source and options.
  std::vector<std::uint64_t> global;  // Empty for all of a kernel's sizes beyond the limit.
  std::vector<std::uint64_t> local;

  auto operator<=>(const LaunchKind&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Totals {
  struct Launches {
    Tally runs;
    // The waits for one such launch alone, after which the program read nothing and launched again.
    Tally lone_waits;
    std::uint64_t preferred_multiple = 0;  // Of the group's size, if the driver was asked.
  };
  struct Builds {
    Tally all;
    Tally repeats;  // Of a source that the process had built already.
    std::uint64_t order = 0;
  };

  std::map<LaunchKind, Launches> launches;
  std::map<std::uint64_t, Builds> builds;  // By program. Those beyond the limit are under 0.
  Tally to_device;
  Tally to_host;
  Tally on_device;                          // Copies and fills.
  Tally repeated_uploads;                   // Of bytes that the context had been given already.
  std::chrono::nanoseconds with_context{};  // While the process had any,
  std::chrono::nanoseconds unprotected{};   // while any of them had no journal,
  std::chrono::nanoseconds busy{};          // and while any of them ran a command.
  std::map<Kind, std::uint64_t> reports;

  Totals& operator+=(const Totals& other);
};

inline std::atomic<bool> summary_is_on{false};
inline bool is_summing() { return summary_is_on.load(std::memory_order_relaxed); }

// When a command ran.
struct Interval {
  os::Clock::time_point start;
  os::Clock::time_point end;
};

void count_launch(const LaunchKind& kind, Interval ran, const HostStack& stack);
void count_lone_wait(const LaunchKind& kind, std::chrono::nanoseconds time);
void note_preferred_multiple(const LaunchKind& kind, std::uint64_t multiple);
void count_build(std::uint64_t program, std::chrono::nanoseconds time, const HostStack& stack);
// `tally` is one of those for transfers.
void count_transfer(Tally Totals::*tally, std::uint64_t bytes, Interval ran, const HostStack& stack);
void count_report(Kind kind);

// Adds its own lifetime to one of the times in Totals. Lifetimes that overlap count once.
class CountedTime {
 public:
  enum class As : std::uint8_t { kWithContext, kUnprotected };

  explicit CountedTime(As as);
  CountedTime(const CountedTime&) = delete;
  CountedTime& operator=(const CountedTime&) = delete;
  ~CountedTime();

 private:
  As as_;
};

Totals totals_so_far();

}  // namespace bulkhead::report
