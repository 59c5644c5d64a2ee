#pragma once

#include <string>
#include <string_view>

#include "base/os/fd.h"

namespace bulkhead::report {

// Appends events to the file of --trace, in the Trace Event format. Many processes may add to the file, and
// it is valid JSON after each addition. Members throw std::runtime_error with the cause.
class TraceFile {
 public:
  // Creates it if need be. Refuses a file that holds anything but a trace.
  explicit TraceFile(std::string path);

  // Empties the file, unless another process has it open, which is taken to be another rank of the same job.
  void start_anew() const;

  // Each event is preceded by kSeparator.
  void append(std::string_view events) const;

  // False if the program has closed this file's descriptor.
  bool is_open() const { return static_cast<bool>(file_); }
  static constexpr std::string_view kSeparator = ",\n";

 private:
  [[noreturn]] void fail(const std::string& reason) const;
  [[noreturn]] void fail_for_errno() const;
  off_t size() const;
  bool write_at(off_t offset, std::string_view bytes) const;

  std::string path_;
  os::Fd file_;
};

}  // namespace bulkhead::report
