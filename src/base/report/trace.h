#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/report/host_stack.h"
#include "base/report/report.h"
#include "base/report/totals.h"

// The timeline of --trace. Without that flag, a Span costs one load and a branch. Nothing here throws: a
// trace that cannot be written says so once, and stops.
namespace bulkhead::report {

using TraceClock = std::chrono::steady_clock;

inline std::atomic<bool> trace_is_on{false};
inline bool is_tracing() { return trace_is_on.load(std::memory_order_relaxed); }

// Whether the driver is asked for the times of every command.
inline bool is_timing_commands() { return is_tracing() || is_summing(); }

// Turns tracing, and the counts of --summary, on if the settings ask for it.
void start_tracing() noexcept;
// Writes buffered events now, for a process that is about to end. Otherwise they are written within a tenth
// of a second.
void flush_trace() noexcept;

// An interval on the timeline. `category` must be a string literal.
struct Slice {
  const char* category = "";
  std::string_view name;
  TraceClock::time_point start;
  TraceClock::time_point end;
  std::uint64_t bytes = 0;
  int status = 0;
  const LaunchKind* launch = nullptr;
  std::vector<std::uint64_t> offset;  // A launch's.
  HostStack stack;                    // Where the program enqueued a command.
};

// Records its own lifetime as a slice on the calling thread's row.
class Span {
 public:
  Span(const char* category, const char* name, std::uint64_t bytes = 0)
      : category_(category), name_(name), bytes_(bytes) {
    if (is_tracing()) [[unlikely]] {
      start_ = TraceClock::now();
    }
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (start_ != TraceClock::time_point()) [[unlikely]] {
      record();
    }
  }

  void set_status(int status) { status_ = status; }

 private:
  void record() const noexcept;

  const char* category_;
  const char* name_;
  std::uint64_t bytes_;
  int status_ = 0;
  TraceClock::time_point start_;
};

// A row of the timeline that belongs to no thread, such as a queue's. Slices that overlap go on further rows.
class Track {
 public:
  // With `in_order`, slices cannot really overlap, so an overlap is treated as clock skew and trimmed.
  Track(std::string name, bool in_order) : name_(std::move(name)), in_order_(in_order) {}

  void add(Slice slice) noexcept;

 private:
  struct Row {
    int id = 0;
    TraceClock::time_point busy_until;
  };

  std::string name_;
  bool in_order_;
  std::vector<Row> rows_;
};

// Marks the moment of a report.
void trace_report(const Report& report) noexcept;

}  // namespace bulkhead::report
