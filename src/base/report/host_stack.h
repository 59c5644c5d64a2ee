#pragma once

#include <compare>
#include <memory>

#include "base/report/frame.h"

namespace bulkhead::report {

// Holds the program's call stack at an OpenCL call, so that a later report can say where the call was made.
// Equal stacks share one record, so a copy costs only a reference.
class HostStack {
 public:
  struct Record;

  // This thread's stack, less this library and the ICD loader. Hold no lock: a JVM may stop the thread here.
  static HostStack capture();

  // Empty for a default HostStack. The first call loads the debug information of the whole process.
  Frames frames() const;

  // Whether Java code made the call through a binding, with no native library in between.
  bool is_from_java() const;

  // By record: stacks that differ can have the same frames.
  auto operator<=>(const HostStack&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  std::shared_ptr<const Record> record_;
};

// Captures the stack as an entry point begins, for the code that runs later in that call under a lock.
class CallerStack {
 public:
  explicit CallerStack(const char* call);
  CallerStack(const CallerStack&) = delete;
  CallerStack& operator=(const CallerStack&) = delete;
  ~CallerStack();

  // That of this thread's innermost CallerStack; empty if there is none.
  static HostStack current();
  // The OpenCL function that it began; empty likewise.
  static const char* current_call();

 private:
  HostStack stack_;
  const char* call_;
  const CallerStack* outer_;  // A callback can call OpenCL again.
};

}  // namespace bulkhead::report
