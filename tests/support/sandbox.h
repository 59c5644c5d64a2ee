#pragma once

#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "support/process.h"

namespace bulkhead::test {

// For the TEST_* variables, which choose a driver or make a test longer.
std::string variable_or(const char* name, const std::string& otherwise);

// The driver that tests run on: PoCL, unless TEST_OPENCL_DRIVER names another library, or TEST_DRIVER_POSE
// has the test driver pose as one.
std::string real_driver();
// Empty if there is none.
std::string pose();
// A second real driver.
inline std::string oclgrind_driver() { return "/usr/lib/oclgrind/liboclgrind-rt-icd.so"; }
// A pose has PoCL behind it.
bool on_pocl();

// One line of a report file. Keys are JSON pointers without the first slash: "kind", "leaks/0/count".
struct Report {
  std::map<std::string, std::string> fields;

  static Report parse(const std::string& json);
  // Numbers and booleans come as their JSON text; a missing field is empty.
  std::string operator[](const std::string& key) const;
};

std::ostream& operator<<(std::ostream& stream, const Report& report);

// `bulkhead run FLAGS -- COMMAND`.
Command under_bulkhead(const Command& command, const Command& flags = {});

// `bulkhead ARGUMENTS`.
Command bulkhead_command(const Command& arguments);

// Isolates one test's commands in a temporary folder, with their own leases, cache and report file, and one
// driver. Only PoCL's kernel cache is shared, for speed. It fails the test on a sanitizer's finding, or a
// broken invariant.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // Commands start in path().
  Path path(const Path& relative = {}) const {
    return relative.empty() ? root_.path() : root_.path() / relative;
  }
  Environment& environment() { return environment_; }

  // Replaces the drivers that the loader finds.
  void use_drivers(const std::vector<std::string>& libraries);

  // Replaces them with the test driver; tests/driver/README.md lists what `misbehaviour` may hold.
  void use_test_driver(const Environment& misbehaviour = {});

  // For a test of what these optimisations do: they stay on even under TEST_TOGGLES_OFF.
  void keep_on(const std::vector<std::string>& toggles);

  Process start(const Command& command);
  Outcome run(const Command& command, Deadline deadline = kDeadline);

  // What commands have reported so far, unless they were given a --report of their own.
  std::vector<Report> reports(const Path& file = "reports.jsonl") const;
  std::vector<std::string> report_kinds() const;
  // The reports of kind "unchecked", which reports() leaves out.
  std::vector<Report> unchecked_kernels() const;

 private:
  std::vector<Report> read_reports(const Path& file, bool wants_unchecked) const;
  Path output_of(int process) const { return path("process-" + std::to_string(process)); }

  TemporaryFolder root_;
  Environment environment_;
  int started_ = 0;
};

}  // namespace bulkhead::test
