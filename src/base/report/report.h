#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/difference.h"
#include "base/report/finding.h"
#include "base/report/frame.h"
#include "base/report/kind.h"

namespace bulkhead::report {

// Objects of one type, made at one place, that the program never released.
struct LeakGroup {
  // Whether the program's memory still has their handles. That is looked into only at exit.
  enum class State : std::uint8_t { kUnknown, kLost, kHeld };

  std::string type;  // A singular noun: "buffer", "command queue".
  std::string site;  // Empty unless call sites were asked for.
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::uint64_t contexts_kept = 0;  // Released contexts that they keep alive.
  Frames stack;
  State state = State::kUnknown;

  // As --fail-on and --suppress name it.
  Kind kind() const { return state == State::kHeld ? Kind::kHeld : Kind::kLeak; }
};

// What a report of kind `mismatch` says of the two runs that differed.
struct Mismatch {
  std::uint64_t launch = 0;  // Counted for its kernel, as --capture counts.
  std::string reference;     // The device of --verify-on.
  std::string verdict;       // "device", "kernel-bug", "drivers-disagree" or "inconclusive".
  bool is_repaired = false;
  std::optional<Difference> difference;
};

// Something that the user should know of. Empty members are left out of both forms.
struct Report {
  Kind kind = Kind::kFault;
  std::string device;
  std::string what;                     // What happened, as one clause.
  std::string outcome;                  // What the program sees now.
  std::string advice;                   // What the user can do.
  std::string kernel;                   // The kernel at fault.
  std::vector<std::string> candidates;  // The kernels in flight, when no single one is known.
  std::string call;                     // The OpenCL function that was misused.
  std::string signal;                   // Such as "SIGSEGV".
  std::optional<int> code;              // The driver's error code.
  std::vector<LeakGroup> leaks;
  std::string argument;            // The one whose buffer overflowed,
  std::uint64_t bytes_before = 0;  // and how far, each way.
  std::uint64_t bytes_after = 0;
  std::string capsule;  // Its path.
  Frames stack;         // Where the program enqueued the command, under --check.
  std::optional<Finding> finding;
  std::string hint;  // A common cause that fits.
  std::optional<LaunchFacts> launch;
  Frames other_stack;    // Where the program enqueued the finding's other command.
  std::string coverage;  // How much of an unchecked kernel was checked: "part" or "none".
  int pid = 0;           // Zero for this process.
  std::optional<Mismatch> mismatch;
};

// "1 device", "2 devices".
std::string counted(std::uint64_t count, const std::string& noun);

// `text` with control characters, direction overrides and invalid UTF-8 spelled out, so that it is one
// line and a terminal only shows it.
std::string escaped(std::string_view text);

// "3 buffers (12 KiB) made at train.py:19".
std::string describe(const LeakGroup& group);

// `text` as one word for a POSIX shell.
std::string shell_quoted(const std::string& text);

// For a terminal: a few lines, the first starting "bulkhead: ", each ending in a newline, escaped.
std::string to_text(const Report& report);

// RFC 3339, in UTC, to the millisecond.
std::string timestamp(std::chrono::system_clock::time_point time);

// One line of JSON, without the newline.
std::string to_json(const Report& report);

// Writes the report to stderr and to every file that collects reports, unless --suppress names it. Never
// throws.
void publish(const Report& report);
// Only to the files of --report, for what stderr gets in another form and fails no single test.
void write_to_report_files(const Report& report);
// For sparing the work of a capsule that nobody would hear of.
bool is_suppressed(const Report& report);

// Writes "bulkhead: LINE" to stderr, escaped: for what is worth saying but is no report. `details` are
// further lines, which must be escaped already.
void say(const std::string& line, const std::string& details = {});
// The same, unless this process has already said something about that `subject`.
void say_once(const std::string& subject, const std::string& line, const std::string& details = {});

// The name of an OpenCL status, such as "CL_OUT_OF_RESOURCES"; empty if it has none.
std::string status_name(int status);

}  // namespace bulkhead::report
